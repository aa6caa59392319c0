# yaml-language-server: $schema=../../.schemas/specs.json
# A Deployment and a Service. The image must be pinned, and must run without root.
apiVersion: web.example.com/v1alpha1
kind: Website
metadata:
  name: hello
  namespace: hello
spec:
  image: nginxinc/nginx-unprivileged:1.27.4-alpine
  replicas: 2
  readinessPath: /
