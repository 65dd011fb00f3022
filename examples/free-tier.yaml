# A free tier that allows four calls a minute. Callers queue for their turn instead of being
# refused: twelve who arrive together are all answered within three minutes.
#
#   export LLM_BASE_URL=https://api.example.com/v1 LLM_API_KEY=...
#   weir serve --config examples/free-tier.yaml

providers:
  free:
    base_url: ${LLM_BASE_URL}
    api_key: ${LLM_API_KEY}

models:
  # Whatever model a caller names. Each has its own quota and breaker; if the allowance is for the
  # whole account, add "group: account" to the limits.
  "*":
    provider: free
    limits:
      concurrency: 4
      rpm: 4 # one every 15 s; "burst: 4" lets a minute's worth go together
    queue:
      max_wait: 3m # a caller who would wait longer gets a 429 at once, with Retry-After
    timeouts:
      connect: 5s
      attempt: 15s # for calls that are not streamed
    retry: # after 1 s, 2 s and 4 s, each plus up to 500 ms; a retry also waits for quota
      max_retries: 3
      base_delay: 1s
      multiplier: 2
      jitter: 500ms
    breaker: # once five of the last ten calls have failed, fail fast for 30 s
      failure_rate: 0.5
      window: 10
      open_for: 30s
