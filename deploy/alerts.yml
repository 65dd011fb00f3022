# Prometheus alert rules for Weir. alerts_test.yml has their tests.
groups:
  - name: weir
    rules:
      - alert: WeirCallsFailing
        expr: |
          sum by (route) (rate(weir_calls_total{outcome=~"transient|server_fault|throttled|exhausted|upstream_.*|provider_credentials|circuit_open|deadline_exceeded|rate_limited|queue_full"}[5m]))
            / sum by (route) (rate(weir_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls are failing, after all retries and fallbacks.
      - alert: WeirBreakerOpen
        expr: min by (model) (weir_breaker_state{state="closed"}) == 0 unless on (model) weir_breaker_state{state="parked"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A model is failing, and its breaker is open.
      - alert: WeirModelParked
        expr: max by (model) (weir_breaker_state{state="parked"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A model's key, credit or daily quota is gone.
      - alert: WeirModelSlow
        expr: max by (model) (weir_model_slow) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A model is far slower than usual.
      - alert: WeirQueueSlow
        expr: histogram_quantile(0.95, sum by (model, le) (rate(weir_queue_wait_seconds_bucket[5m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls wait over 30 s for a model's quota.
      - alert: WeirBudgetNearlySpent
        expr: max by (client) (weir_budget_spent_usd / weir_budget_usd) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: A client has spent 80% of its budget.
      - alert: WeirUnpricedTokens
        expr: sum by (model) (rate(weir_unpriced_tokens_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A model with no price is in use, so the cost shown is too low.
      - alert: WeirRedisLost
        expr: weir_redis_lost == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A replica has lost Redis, and keeps to its share of the limits.
      - alert: WeirPricesStale
        expr: weir_prices_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The price list cannot be used, and the last good one is in force.
      - alert: WeirReloadFailed
        expr: weir_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration file is not the one in force.
