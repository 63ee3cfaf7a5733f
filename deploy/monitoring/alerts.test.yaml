# promtool test rules deploy/monitoring/alerts.test.yaml
# Each alert is silent at 19 minutes, close to its threshold, and fires at 40.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="rankmeld", instance="a"}
        values: 1+0x19 0+0x20
      - series: up{job="rankmeld", instance="b"}
        values: 0+0x40
    alert_rule_test:
      - { alertname: RankmeldDown, eval_time: 19m }
      - alertname: RankmeldDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica answers a scrape.

  - interval: 1m
    input_series:
      - series: rankmeld_calls_total{code="INTERNAL", instance="a"}
        values: 0+0x34 1+0x5
      - series: rankmeld_calls_total{code="OK", instance="a"}
        values: 0+1000x40
    alert_rule_test:
      - { alertname: RankmeldInternalErrors, eval_time: 19m }
      - alertname: RankmeldInternalErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: A query failed inside the server. This is a bug; the log has the cause.

  - interval: 1m
    input_series:
      - series: rankmeld_shed_total
        values: 0+5x20 120+20x19
      - series: rankmeld_calls_total
        values: 0+1000x40
    alert_rule_test:
      - { alertname: RankmeldShedding, eval_time: 19m }
      - alertname: RankmeldShedding
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Over 1% of calls are refused for overload. Add replicas.

  - interval: 1m
    input_series:
      - series: rankmeld_call_duration_seconds_bucket{rpc="Fuse", le="0.0512"}
        values: 0+995x20 20800+900x19
      - series: rankmeld_call_duration_seconds_bucket{rpc="Fuse", le="0.2048"}
        values: 0+1000x40
      - series: rankmeld_call_duration_seconds_bucket{rpc="Fuse", le="+Inf"}
        values: 0+1000x40
      - series: rankmeld_call_duration_seconds_bucket{rpc="FuseStream", le="0.0512"}
        values: 0+0x40
      - series: rankmeld_call_duration_seconds_bucket{rpc="FuseStream", le="0.2048"}
        values: 0+1000x40
      - series: rankmeld_call_duration_seconds_bucket{rpc="FuseStream", le="+Inf"}
        values: 0+1000x40
    alert_rule_test:
      - { alertname: RankmeldSlow, eval_time: 19m }
      - alertname: RankmeldSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The 99th percentile of unary calls is over 100 ms. Compare it with their candidates.

  - interval: 1m
    input_series:
      - series: rankmeld_memory_used_bytes
        values: 35+0x19 45+0x20
      - series: rankmeld_memory_budget_bytes
        values: 100+0x40
    alert_rule_test:
      - { alertname: RankmeldMemoryBudgetFilling, eval_time: 19m }
      - alertname: RankmeldMemoryBudgetFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Calls hold over 40% of max_memory_bytes. Look for callers that do not read or finish.

  - interval: 1m
    input_series:
      - series: rankmeld_calls_total{code="INVALID_ARGUMENT"}
        values: 0+40x20 900+100x19
      - series: rankmeld_calls_total{code="OK"}
        values: 0+1000x40
    alert_rule_test:
      - { alertname: RankmeldCallersRefused, eval_time: 19m }
      - alertname: RankmeldCallersRefused
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over 5% of calls are invalid or lack a token. Was a profile or a token removed?

  - interval: 1m
    input_series:
      - series: rankmeld_reload_failing{source="tls"}
        values: 0+0x17 1 1 1+0x20
    alert_rule_test:
      - { alertname: RankmeldReloadRefused, eval_time: 19m }
      - alertname: RankmeldReloadRefused
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, source: tls }
            exp_annotations:
              summary: A changed file was refused, and a restart may fail on it. The log names the fault.

  - interval: 1m
    input_series:
      - series: rankmeld_refused_connections_total
        values: 7+0x37 8 9 9
    alert_rule_test:
      - { alertname: RankmeldConnectionsRefused, eval_time: 19m }
      - alertname: RankmeldConnectionsRefused
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A replica is at --max-connections. Look for callers that open a channel for each call.
