# The Deployment that `install` of release 0.1.0 prints, given every option but --cluster and --namespace.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: gitops-ctl
    gitops-ctl.dev/daemon-of: platform
  name: gitops-ctl-sync-platform
  namespace: gitops-ctl
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gitops-ctl
      gitops-ctl.dev/daemon-of: platform
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gitops-ctl
        gitops-ctl.dev/daemon-of: platform
    spec:
      containers:
      - args:
        - sync
        - --repo=https://git.example.com/platform.git
        - --ref=stable
        - --cleanup-hook=purge --all
        - --adopt
        - --listen=:8080
        - --log-format=json
        env:
        - name: HOME
          value: /tmp
        - name: GITOPS_CTL_LEASE_NAMESPACE
          value: kube-system
        - name: GIT_CONFIG_COUNT
          value: "1"
        - name: GIT_CONFIG_KEY_0
          value: credential.https://git.example.com.helper
        - name: GIT_CONFIG_VALUE_0
          value: '!f() { test "$$1" != get || printf "username=%s\npassword=%s\n" "$$(cat /etc/gitops-ctl/git/username)" "$$(cat /etc/gitops-ctl/git/password)"; }; f'
        - name: SOPS_AGE_KEY_FILE
          value: /etc/gitops-ctl/age/age.agekey
        - name: GITOPS_CTL_WEBHOOK_SECRET
          valueFrom:
            secretKeyRef:
              key: token
              name: hook
        image: registry.example.com/ctl:0.1.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
        name: sync
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/gitops-ctl/git
          name: git
          readOnly: true
        - mountPath: /etc/gitops-ctl/age
          name: age
          readOnly: true
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: gitops-ctl-sync-platform
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: gitops-ctl
            gitops-ctl.dev/daemon-of: platform
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: git
        secret:
          defaultMode: 288
          items:
          - key: username
            path: username
          - key: password
            path: password
          secretName: git
      - name: age
        secret:
          defaultMode: 288
          items:
          - key: age.agekey
            path: age.agekey
          secretName: age
