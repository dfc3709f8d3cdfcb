# One Prometheus job is one fleet.
groups:
  - name: streamreject
    rules:
      - alert: StreamrejectIncident
        # Looking back bridges the gap while the monitor moves to another worker.
        expr: max by (job, kind) (max_over_time(streamreject_alerts_firing[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The monitor has an open {{ $labels.kind }} alert.
          description: The metrics topic has its sources, classes and offsets.

      - alert: StreamrejectNoMonitor
        expr: max by (job) (streamreject_monitor_active) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker holds the monitor, so drift would go unseen.

      - alert: StreamrejectNoWorker
        # A fleet whose targets vanish has no `up` either, so ask which jobs had workers before.
        expr: >-
          count by (job) (last_over_time(streamreject_ready[6h]))
          unless max by (job) (streamreject_ready) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready.

      - alert: StreamrejectStalled
        expr: >-
          sum by (job, instance) (streamreject_lag_messages) > 0
          and sum by (job, instance) (rate(streamreject_glyphs_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Messages wait for {{ $labels.instance }}, and it delivers nothing.

      - alert: StreamrejectFallingBehind
        expr: >-
          sum by (job) (streamreject_lag_messages) > 10000
          and sum by (job) (streamreject_lag_messages)
          > sum by (job) (streamreject_lag_messages offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backlog keeps growing. Add workers, up to the number of partitions.

      - alert: StreamrejectModelRefused
        expr: sum by (job) (increase(streamreject_model_reload_failures_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A new model file was refused and the old one still serves. The log says why.

      - alert: StreamrejectMixedModels
        expr: count by (job) (count by (job, model) (streamreject_model_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers serve different models.
