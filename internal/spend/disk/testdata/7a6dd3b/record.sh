#!/bin/bash
# Writes spend.db to the working directory. Usage: record.sh WEIR, where WEIR is the absolute path of
# the program built at 7a6dd3b.
set -eu
weir=$1
to=$PWD
cd "$(mktemp -d)"
trap 'kill -9 $(jobs -p)' EXIT

"$weir" sim --listen 127.0.0.1:47121 --first-token 1ms --tokens-per-second 0 --output-tokens 16 >/dev/null 2>&1 &
"$weir" sim --listen 127.0.0.1:47122 --fault blackhole >/dev/null 2>&1 &
cat >weir.yaml <<'YAML'
defaults: {max_tokens: 20}
providers:
  plain: {base_url: "http://127.0.0.1:47121/v1"}
  silent: {base_url: "http://127.0.0.1:47122/v1"}
models:
  m: {provider: plain, price: {input: 0, output: 10000}}
  hangs: {provider: silent, price: {input: 0, output: 10000}}
clients:
  search: {key: search-key, budget: {usd: 1, per: day}}
  "équipe de nuit": {key: night-key, budget: {usd: 1, per: month}}
YAML
"$weir" serve --listen 127.0.0.1:47123 >/dev/null 2>&1 &
gateway=$!
sleep 2

call() { curl -s -o /dev/null --noproxy '*' -H "Authorization: Bearer $1" -d '{"model":"'"$2"'","messages":[{"role":"user","content":"Hello."}]}' http://127.0.0.1:47123/v1/chat/completions; }
for _ in 1 2 3; do call search-key m; done # Each costs 16 cents.
call night-key m
call night-key hangs & # It still has 20 cents set aside when the gateway is killed.
sleep 2
kill -9 $gateway
cp weir-data/spend.db "$to"
