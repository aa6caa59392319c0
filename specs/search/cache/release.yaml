# One release of a Helm chart. A chart can also come from an HTTP repository or an OCI registry.
apiVersion: gitops-ctl.dev/v1alpha1
kind: HelmChart
metadata:
  name: cache
  namespace: search
spec:
  chart: ./chart
  values:
    image: {repository: memcached, tag: 1.6.38-alpine}
    megabytes: 48
