apiVersion: platform.platform.example.com/v1alpha1
kind: TeamNamespace
metadata:
  name: search
spec:
  group: search-developers
  cpu: 2
  memory: 4Gi
  defaultRequests: {cpu: 50m, memory: 64Mi}
