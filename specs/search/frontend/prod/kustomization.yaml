# A Kustomize overlay. Its resources can be specs or plain manifests.
namespace: search
resources: [../base]
patches:
  - target: {kind: Website}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
