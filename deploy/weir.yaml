# yaml-language-server: $schema=../weir.schema.json
# The configuration of the replicas in compose.yaml.
redis: {url: "${REDIS_URL}"}
admin_key: ${WEIR_ADMIN_KEY}
providers:
  openai: {base_url: "https://api.openai.com/v1", api_key: "${OPENAI_API_KEY}"}
models:
  gpt-4.1: {provider: openai, price: {input: 2, output: 8}} # check the price: it changes
clients:
  app: {key: "${WEIR_CLIENT_KEY}", budget: {usd: 20, per: day}}
