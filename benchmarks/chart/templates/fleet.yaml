{{- range $team := .Values.teams }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .name }}
  labels:
    app.kubernetes.io/managed-by: gitops-ctl
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
  namespace: {{ .name }}
  labels:
    app.kubernetes.io/managed-by: gitops-ctl
spec:
  hard:
    requests.cpu: {{ quote .cpu }}
    requests.memory: {{ .memory }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: team-edit
  namespace: {{ .name }}
  labels:
    app.kubernetes.io/managed-by: gitops-ctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: {{ .group }}
{{- range .sites }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ $team.name }}
  labels:
    app.kubernetes.io/instance: {{ .name }}
    app.kubernetes.io/managed-by: gitops-ctl
    app.kubernetes.io/name: website
spec:
  ports:
  - name: http
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app.kubernetes.io/instance: {{ .name }}
    app.kubernetes.io/managed-by: gitops-ctl
    app.kubernetes.io/name: website
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ $team.name }}
  labels:
    app.kubernetes.io/instance: {{ .name }}
    app.kubernetes.io/managed-by: gitops-ctl
    app.kubernetes.io/name: website
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .name }}
      app.kubernetes.io/managed-by: gitops-ctl
      app.kubernetes.io/name: website
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .name }}
        app.kubernetes.io/managed-by: gitops-ctl
        app.kubernetes.io/name: website
    spec:
      containers:
      - name: web
        image: {{ .image }}
        ports:
        - containerPort: 8080
          name: http
          protocol: TCP
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        readinessProbe:
          periodSeconds: 2
          tcpSocket:
            port: 8080
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
{{- end }}
{{- end }}
