# yaml-language-server: $schema=../../.schemas/specs.json
# A namespace, its quota, and edit rights in it for one group.
apiVersion: platform.platform.example.com/v1alpha1
kind: TeamNamespace
metadata:
  name: hello
spec:
  group: hello-developers
  cpu: 2
  memory: 4Gi
