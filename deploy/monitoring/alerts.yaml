# Prometheus alert rules. RankmeldDown expects the scrape job to be named rankmeld.
groups:
  - name: rankmeld
    rules:
      - alert: RankmeldDown
        expr: sum(up{job="rankmeld"}) == 0 or absent(up{job="rankmeld"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica answers a scrape.

      - alert: RankmeldInternalErrors
        expr: sum by (job, instance) (increase(rankmeld_calls_total{code="INTERNAL"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: A query failed inside the server. This is a bug; the log has the cause.

      - alert: RankmeldShedding
        expr: >-
          sum by (job) (rate(rankmeld_shed_total[5m]))
          / sum by (job) (rate(rankmeld_calls_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls are refused for overload. Add replicas.

      # Not the streams: a streamed query's time includes the wait for its caller's next message.
      - alert: RankmeldSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (job, le) (rate(rankmeld_call_duration_seconds_bucket{rpc=~"Fuse|Rank"}[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The 99th percentile of unary calls is over 100 ms. Compare it with their candidates.

      # Large messages and open queries are refused from one half.
      - alert: RankmeldMemoryBudgetFilling
        expr: avg_over_time(rankmeld_memory_used_bytes[5m]) / rankmeld_memory_budget_bytes > 0.4
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Calls hold over 40% of max_memory_bytes. Look for callers that do not read or finish.

      - alert: RankmeldCallersRefused
        expr: >-
          sum by (job) (rate(rankmeld_calls_total{code=~"INVALID_ARGUMENT|UNAUTHENTICATED"}[5m]))
          / sum by (job) (rate(rankmeld_calls_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of calls are invalid or lack a token. Was a profile or a token removed?

      - alert: RankmeldReloadRefused
        expr: rankmeld_reload_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A changed file was refused, and a restart may fail on it. The log names the fault.

      - alert: RankmeldConnectionsRefused
        expr: increase(rankmeld_refused_connections_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A replica is at --max-connections. Look for callers that open a channel for each call.
