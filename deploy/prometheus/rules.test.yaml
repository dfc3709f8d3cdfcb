# promtool test rules deploy/prometheus/rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: an incident outlasts a move of the monitor, and ends on the new worker
    interval: 1m
    input_series:
      - series: streamreject_alerts_firing{job="j", instance="a", kind="foreign_rise"}
        values: 0 1 1 stale
      - series: streamreject_alerts_firing{job="j", instance="b", kind="foreign_rise"}
        values: _x4 1 1 0+0x5
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 0m}
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="StreamrejectIncident"}', value: 1}]
      - {expr: *firing, eval_time: 9m}

  - name: a healthy fleet raises nothing, even with a backlog that it is working off
    interval: 1m
    input_series:
      - {series: 'streamreject_ready{job="j", instance="a"}', values: 1+0x40}
      - {series: 'streamreject_ready{job="j", instance="b"}', values: 1 1 stale}
      - {series: 'streamreject_monitor_active{job="j", instance="a"}', values: 1+0x40}
      - {series: 'streamreject_lag_messages{job="j", instance="a"}', values: 900000-1000x40}
      - {series: 'streamreject_glyphs_total{job="j", instance="a"}', values: 0+1000x40}
      - {series: 'streamreject_model_info{job="j", instance="a", model="m"}', values: 1+0x40}
      - {series: 'streamreject_model_reload_failures_total{job="j", instance="a"}', values: 3+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m}

  - name: every fault has its alert, whatever the other fleets do
    interval: 1m
    input_series:
      - {series: 'streamreject_ready{job="vanished", instance="a"}', values: 1 1 stale}
      - {series: 'streamreject_ready{job="j", instance="a"}', values: 1+0x40}
      - {series: 'streamreject_monitor_active{job="j", instance="a"}', values: 0+0x40}
      - {series: 'streamreject_lag_messages{job="j", instance="a"}', values: 0+5000x40}
      - {series: 'streamreject_glyphs_total{job="j", instance="a"}', values: 7+0x40}
      - {series: 'streamreject_model_info{job="j", instance="a", model="m"}', values: 1+0x40}
      - {series: 'streamreject_model_info{job="j", instance="b", model="n"}', values: 1+0x40}
      - {series: 'streamreject_model_reload_failures_total{job="j", instance="a"}', values: 0+0x9 1+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamrejectNoWorker"}', value: 1}
          - {labels: '{alertname="StreamrejectNoMonitor"}', value: 1}
          - {labels: '{alertname="StreamrejectStalled"}', value: 1}
          - {labels: '{alertname="StreamrejectFallingBehind"}', value: 1}
          - {labels: '{alertname="StreamrejectModelRefused"}', value: 1}
          - {labels: '{alertname="StreamrejectMixedModels"}', value: 1}
