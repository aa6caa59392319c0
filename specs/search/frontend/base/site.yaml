apiVersion: web.example.com/v1alpha1
kind: Website
metadata:
  name: frontend
spec:
  image: nginxinc/nginx-unprivileged:1.27.4-alpine
