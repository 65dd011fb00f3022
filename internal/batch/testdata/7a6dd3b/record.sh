#!/bin/bash
# Writes out.jsonl from in.jsonl, in the working directory. Usage: record.sh WEIR, where WEIR is the
# program built at 7a6dd3b.
set -eu
weir=$1
config=$(mktemp)
trap 'kill $(jobs -p)' EXIT

"$weir" sim --listen 127.0.0.1:47131 --first-token 1ms --tokens-per-second 0 --output-tokens 16 >/dev/null 2>&1 &
"$weir" sim --listen 127.0.0.1:47132 --fault 400 >/dev/null 2>&1 &
cat >"$config" <<'YAML'
providers:
  plain: {base_url: "http://127.0.0.1:47131/v1", api_key: key}
  picky: {base_url: "http://127.0.0.1:47132/v1", api_key: key}
models:
  m: {provider: plain, price: {input: 0, output: 10000}}
  free: {provider: plain}
  picky: {provider: picky}
YAML
sleep 2

# A limit on the size of files stands for a full disk, which tears the seventh result.
rm -f out.jsonl
prlimit --fsize=3300 "$weir" batch --config "$config" --concurrency 1 in.jsonl --output out.jsonl 2>&1 | cat
