rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'weir_calls_total{route="chat",outcome="ok"}', values: 0+80x20}
      - {series: 'weir_calls_total{route="chat",outcome="circuit_open"}', values: 0+20x20}
      - {series: 'weir_calls_total{route="sound",outcome="ok"}', values: 0+50x20}
      - {series: 'weir_calls_total{route="sound",outcome="caller_fault"}', values: 0+50x20}
      - {series: 'weir_breaker_state{model="down",state="closed"}', values: 0x20}
      - {series: 'weir_breaker_state{model="broke",state="closed"}', values: 0x20}
      - {series: 'weir_breaker_state{model="broke",state="parked"}', values: 1x20}
      - {series: 'weir_model_slow{model="crawling"}', values: 1x20}
      - {series: 'weir_budget_usd{client="k"}', values: 10x20}
      - {series: 'weir_budget_spent_usd{client="k"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname, route, model, client) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirCallsFailing",route="chat"}', value: 1}
          - {labels: '{alertname="WeirBreakerOpen",model="down"}', value: 1}
          - {labels: '{alertname="WeirModelParked",model="broke"}', value: 1}
          - {labels: '{alertname="WeirModelSlow",model="crawling"}', value: 1}
          - {labels: '{alertname="WeirBudgetNearlySpent",client="k"}', value: 1}
