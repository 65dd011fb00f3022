# Four models behind one OpenAI-compatible endpoint. A call goes to the model that it names and,
# if that fails, to the others, cheapest first.
#
#   export LLM_BASE_URL=https://api.example.com/v1 LLM_API_KEY=...
#   weir serve --config examples/multi-model.yaml

defaults:
  retry:
    max_retries: 5
    before_fallback: 5 # all five come before any other model is tried
    base_delay: 1s
    max_delay: 60s
    jitter: proportional # 0.5 to 1.5 times the delay
  breaker: # each model has its own; a call counts once, when its retries are spent
    consecutive_failures: 3
    open_for: 60s

providers:
  endpoint:
    base_url: ${LLM_BASE_URL}
    api_key: ${LLM_API_KEY}

# attempt bounds a call that is not streamed, and first_token the wait for a stream to begin.
# max_tokens is added to a request that has no output cap.
# The prices, in dollars per million tokens, are illustrative. They set the order of fallback, so
# replace them with what you pay.
models:
  gpt-4.1:
    provider: endpoint
    fallback: any
    timeouts: {attempt: 90s, first_token: 90s}
    max_tokens: 2048
    price: {input: 2.00, output: 8.00}
  claude-sonnet-4.5:
    provider: endpoint
    fallback: any
    timeouts: {attempt: 120s, first_token: 120s}
    max_tokens: 4096
    price: {input: 3.00, output: 15.00}
  gemini-2.5-flash:
    provider: endpoint
    fallback: any
    timeouts: {attempt: 30s, first_token: 30s}
    max_tokens: 8192
    price: {input: 0.30, output: 2.50}
  deepseek-v3.2:
    provider: endpoint
    fallback: any
    timeouts: {attempt: 60s, first_token: 60s}
    max_tokens: 4096
    price: {input: 0.28, output: 0.42}
  "*": # any other name, each with a breaker of its own
    provider: endpoint
    fallback: any
    timeouts: {attempt: 60s, first_token: 60s}
    max_tokens: 2048

routes:
  any: # a caller who names "any" starts with the cheapest
    models: [gpt-4.1, claude-sonnet-4.5, gemini-2.5-flash, deepseek-v3.2]
    order: cheapest
