# Prometheus alert rules for the daemon's metrics. docs/notifications.md says how to load them.
groups:
  - name: gitops-ctl
    rules:
      - alert: GitopsCtlAbsent
        expr: absent(gitops_ctl_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gitops-ctl daemon is being scraped.
          description: Nothing is applied or repaired. Check the daemon's pods and the scrape configuration.

      - alert: GitopsCtlNoLeader
        expr: max without (instance, pod) (gitops_ctl_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the daemon leads its sync.
          description: Nothing is applied or repaired. The daemon's log says why it cannot take its Lease.

      - alert: GitopsCtlSourceUnavailable
        expr: max without (instance, pod) (gitops_ctl_source_error) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The daemon gets no commit from Git.
          description: New commits are not applied. `gitops-ctl status` has the cause.

      - alert: GitopsCtlSyncFailed
        expr: max without (instance, pod) (gitops_ctl_sync_failed) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The last commit has an error that belongs to no app, as in gitops.yaml.
          description: It may keep every app from being updated. `gitops-ctl status` has the cause.

      - alert: GitopsCtlAppFailed
        expr: max without (instance, pod) (gitops_ctl_app_failed_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} has files or objects in error: {{ $value }}."
          description: Run `gitops-ctl status --app {{ $labels.app }}`.

      - alert: GitopsCtlRolloutStalled
        expr: max without (instance, pod) (gitops_ctl_app_stalled_objects) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} has a rollout or a Job that will not finish by itself."
          description: Run `gitops-ctl status --app {{ $labels.app }}`.

      # A StatefulSet or a DaemonSet has no progress deadline, so it is never stalled.
      - alert: GitopsCtlAppNotReady
        expr: >-
          max without (instance, pod) (gitops_ctl_app_unready_objects) > 0
          unless max without (instance, pod) (gitops_ctl_app_stalled_objects) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} has not been ready for 30 minutes."
          description: Run `gitops-ctl status --app {{ $labels.app }}`.

      - alert: GitopsCtlDeletionHeld
        expr: max without (instance, pod) (gitops_ctl_app_held_objects) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.app }} has deletions that wait for a person: {{ $value }}."
          description: Run `gitops-ctl status --app {{ $labels.app }}`, then approve them or revert.

      - alert: GitopsCtlSuspended
        expr: >-
          max without (instance, pod) (gitops_ctl_suspended) == 1
          or max without (instance, pod) (gitops_ctl_app_suspended_objects) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: '{{ or $labels.app "The whole sync" }} has had a suspension for four hours.'
          description: Commits and drift repair do not reach what is suspended. Run `gitops-ctl resume`.

      - alert: GitopsCtlCannotNotify
        expr: >-
          sum without (instance, pod, result) (increase(gitops_ctl_notifications_total{result="failed"}[30m])) > 0
          unless sum without (instance, pod, result) (increase(gitops_ctl_notifications_total{result="sent"}[30m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The channel {{ $labels.channel }} does not get its messages.
          description: Check its GITOPS_CTL_NOTIFY_ variable, and the daemon's log.

      - alert: GitopsCtlCannotSetCommitStatus
        expr: >-
          sum without (instance, pod, result) (increase(gitops_ctl_commit_statuses_total{result="failed"}[30m])) > 0
          unless sum without (instance, pod, result) (increase(gitops_ctl_commit_statuses_total{result="sent"}[30m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Commit statuses do not reach GitHub or GitLab.
          description: Check the token, and the daemon's log.
