# Run with `promtool test rules deploy/alerts_test.yaml`.
rule_files: [alerts.yaml]
tests:
  - name: a change of leader neither hides an app's trouble nor restarts its timer
    interval: 1m
    input_series:
      - {series: 'gitops_ctl_leader{pod="a"}', values: 1+0x2 0+0x60}
      - {series: 'gitops_ctl_leader{pod="b"}', values: 0+0x2 1+0x60}
      - {series: 'gitops_ctl_app_failed_objects{pod="a", app="shop"}', values: 2+0x2 stale}
      - {series: 'gitops_ctl_app_failed_objects{pod="b", app="shop"}', values: _x3 2+0x60}
      - {series: 'gitops_ctl_app_failed_objects{pod="b", app="blog"}', values: _x3 1 0+0x60}
    promql_expr_test:
      - expr: &firing count by (alertname, app, channel) (ALERTS{alertstate="firing"})
        eval_time: 4m
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="GitopsCtlAppFailed", app="shop"}', value: 1}]

  - name: a stalled rollout fires at once and once, and an unready app after half an hour
    interval: 1m
    input_series:
      - {series: gitops_ctl_leader, values: 1+0x60}
      - {series: 'gitops_ctl_app_unready_objects{app="shop"}', values: 1+0x60}
      - {series: 'gitops_ctl_app_stalled_objects{app="shop"}', values: 1+0x60}
      - {series: 'gitops_ctl_app_unready_objects{app="data"}', values: 1+0x60}
      - {series: 'gitops_ctl_app_stalled_objects{app="data"}', values: 0+0x60}
    alert_rule_test:
      - eval_time: 2m
        alertname: GitopsCtlRolloutStalled
        exp_alerts:
          - exp_labels: {app: shop, severity: warning}
            exp_annotations:
              summary: shop has a rollout or a Job that will not finish by itself.
              description: Run `gitops-ctl status --app shop`.
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="GitopsCtlRolloutStalled", app="shop"}', value: 1}
          - {labels: '{alertname="GitopsCtlAppNotReady", app="data"}', value: 1}

  - name: holds and suspensions get time
    interval: 1m
    input_series:
      - {series: gitops_ctl_leader, values: 1+0x300}
      - {series: gitops_ctl_suspended, values: 1+0x300}
      - {series: 'gitops_ctl_app_suspended_objects{app="shop"}', values: 1+0x300}
      - {series: 'gitops_ctl_app_held_objects{app="data"}', values: 3+0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 59m
      - expr: *firing
        eval_time: 4h1m
        exp_samples:
          - {labels: '{alertname="GitopsCtlDeletionHeld", app="data"}', value: 1}
          - {labels: '{alertname="GitopsCtlSuspended", app="shop"}', value: 1}
          - {labels: '{alertname="GitopsCtlSuspended"}', value: 1}

  - name: the sync's own faults
    interval: 1m
    input_series:
      - {series: 'gitops_ctl_leader{pod="a"}', values: 1+0x19 0+0x9 stale}
      - {series: 'gitops_ctl_source_error{pod="a"}', values: 1+0x19 0}
      - {series: 'gitops_ctl_sync_failed{pod="a"}', values: 1+0x19 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="GitopsCtlSourceUnavailable"}', value: 1}
          - {labels: '{alertname="GitopsCtlSyncFailed"}', value: 1}
      - expr: *firing
        eval_time: 26m
        exp_samples: [{labels: '{alertname="GitopsCtlNoLeader"}', value: 1}]
      - expr: *firing
        eval_time: 36m
        exp_samples: [{labels: '{alertname="GitopsCtlAbsent"}', value: 1}]

  - name: a channel that gets through on a later try is no fault
    interval: 1m
    input_series:
      - {series: gitops_ctl_leader, values: 1+0x20}
      - {series: 'gitops_ctl_notifications_total{channel="dead", result="failed"}', values: 0 8+0x20}
      - {series: 'gitops_ctl_notifications_total{channel="dead", result="sent"}', values: 0+0x21}
      - {series: 'gitops_ctl_notifications_total{channel="slow", result="failed"}', values: 0 2+0x20}
      - {series: 'gitops_ctl_notifications_total{channel="slow", result="sent"}', values: 0 0 1+0x19}
      - {series: 'gitops_ctl_commit_statuses_total{result="failed"}', values: 0+1x20}
      - {series: 'gitops_ctl_commit_statuses_total{result="sent"}', values: 0+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GitopsCtlCannotNotify", channel="dead"}', value: 1}
          - {labels: '{alertname="GitopsCtlCannotSetCommitStatus"}', value: 1}
