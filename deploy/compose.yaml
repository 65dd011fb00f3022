# Two replicas that share their quotas through Valkey, on ports 8787 and 8788 of this machine.
# Set the three keys in the environment, or in a file named .env beside this one.
# Each replica keeps its open alerts in a volume of its own, which the image declares.
x-weir: &weir
  build: ..
  restart: unless-stopped
  stop_grace_period: 40s # longer than the drain
  depends_on: [valkey]
  volumes: ["./weir.yaml:/etc/weir/weir.yaml:ro"]
  environment:
    REDIS_URL: redis://valkey:6379
    OPENAI_API_KEY: ${OPENAI_API_KEY:?}
    WEIR_ADMIN_KEY: ${WEIR_ADMIN_KEY:?}
    WEIR_CLIENT_KEY: ${WEIR_CLIENT_KEY:?}

services:
  weir-1: {<<: *weir, ports: ["127.0.0.1:8787:8787"]}
  weir-2: {<<: *weir, ports: ["127.0.0.1:8788:8787"]}
  valkey:
    image: valkey/valkey:8
    command: [valkey-server, --appendonly, "yes"] # so that spend and usage survive a restart
    restart: unless-stopped
    volumes: ["valkey:/data"]

volumes:
  valkey: {}
