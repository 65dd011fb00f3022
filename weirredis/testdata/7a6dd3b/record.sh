#!/bin/bash
# Writes keys.json to standard output. Usage: record.sh WEIR, where WEIR is the absolute path of the
# program built at 7a6dd3b. The simulators' ports are fixed because a host is part of a key's name.
set -eu
weir=$1
cd "$(mktemp -d)"
trap 'kill -9 $(jobs -p)' EXIT

redis-server --bind 127.0.0.1 --port 47100 --save '' >/dev/null &
sim() { "$weir" sim --listen "127.0.0.1:$1" --first-token 1ms --tokens-per-second 0 --output-tokens 16 "${@:2}" >/dev/null 2>&1 & }
sim 47101
sim 47102 --rpm 50 --tpm 30000
sim 47103 --rpm 60 --burst 3 --hints silent
sim 47104 --fault 429=10m
sim 47105 --fault 503
sim 47106 --fault no-credit
sim 47107 --fault 503@0s-1s
sim 47108 --fault blackhole

cat >common.yaml <<'YAML'
redis: {url: "redis://127.0.0.1:47100"}
defaults:
  max_tokens: 20
  retry: {max_retries: 0, max_throttled: 0}
providers:
  plain: {base_url: "http://127.0.0.1:47101/v1", api_key: key}
  keyless: {base_url: "http://127.0.0.1:47101/v1"}
  anthropic: {base_url: "http://127.0.0.1:47101/v1", api_key: key, api: anthropic}
  stated: {base_url: "http://127.0.0.1:47102/v1", api_key: key}
  guessed: {base_url: "http://127.0.0.1:47103/v1", api_key: key}
  paused: {base_url: "http://127.0.0.1:47104/v1", api_key: key}
  down: {base_url: "http://127.0.0.1:47105/v1", api_key: key}
  parked: {base_url: "http://127.0.0.1:47106/v1", api_key: key}
  recovered: {base_url: "http://127.0.0.1:47107/v1", api_key: key}
  busy: {base_url: "http://127.0.0.1:47108/v1", api_key: key}
models:
  configured: {provider: plain, limits: {rpm: 600, rpd: 5, tpm: 10000}, price: {input: 0, output: 10000}}
  grouped-a: {provider: plain, limits: {group: pool, rpd: 4}}
  grouped-b: {provider: plain, limits: {group: pool, rpd: 4}}
  own-key: {provider: keyless}
  counted: {provider: anthropic}
  stated: {provider: stated}
  guessed: {provider: guessed}
  paused: {provider: paused}
  down: {provider: down, breaker: {consecutive_failures: 1, open_for: 10m}}
  parked: {provider: parked}
  recovered: {provider: recovered, breaker: {consecutive_failures: 1, open_for: 1s}}
  busy: {provider: busy, limits: {concurrency: 1}, price: {input: 0, output: 10000}}
  "*": {provider: plain}
YAML
cat common.yaml - >clients.yaml <<'YAML'
clients:
  "team {a}": {key: team-key, limits: {rpd: 7}, budget: {usd: 1, per: day}}
YAML
sleep 2
"$weir" serve --config clients.yaml --listen 127.0.0.1:47111 >/dev/null 2>&1 &
"$weir" serve --config common.yaml --listen 127.0.0.1:47112 >/dev/null 2>&1 &
sleep 2

post() { curl -s -o /dev/null --noproxy '*' -H "Authorization: Bearer $2" -d '{"model":"'"$3"'","messages":[{"role":"user","content":"Hello."}]}' "$1"; }
team() { post http://127.0.0.1:47111/v1/chat/completions team-key "$1"; }
anyone() { post http://127.0.0.1:47112/v1/chat/completions sk-caller "$1"; }

for _ in $(seq 10); do anyone guessed; done
anyone recovered
sleep 1.5
for model in recovered grouped-a grouped-b own-key unlisted down paused; do anyone $model; done
post http://127.0.0.1:47112/v1/messages/count_tokens sk-caller counted
for _ in 1 2 3; do team configured; done
for model in stated stated parked; do anyone $model; done
team busy & # This call holds the only slot, and has money set aside.
sleep 0.3
anyone busy & # This one waits in line on the other replica.
sleep 0.3

# One script reads everything, so that the keys are all of the same moment.
redis-cli -p 47100 --raw eval "
local keys = {}
for _, name in ipairs(redis.call('KEYS', '*')) do
  local key = {type = redis.call('TYPE', name).ok, ttl_ms = redis.call('PTTL', name), contents = {}}
  local list = key.type == 'hash' and redis.call('HGETALL', name) or redis.call('ZRANGE', name, 0, -1, 'WITHSCORES')
  for i = 1, #list, 2 do key.contents[list[i]] = list[i + 1] end
  keys[name] = key
end
local time = redis.call('TIME')
return cjson.encode({unix_ms = time[1] * 1000 + math.floor(time[2] / 1000), keys = keys})" 0 |
  python3 -m json.tool --sort-keys --indent 2
