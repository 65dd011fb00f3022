# The race detector needs a C compiler. Where there is none, the tests run without it. The e2e module
# always does: it mostly drives the built program, and compiling the SDKs twice would take minutes.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The packages with long simulations, which skip themselves under the race detector.
SIMULATIONS = $(sort $(dir $(shell grep -rl --include='*_test.go' 'testenv.Simulation' .)))
TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
FUZZTIME := 2m

.PHONY: build test lint generate dist bench overhead schedule soak fuzz replay agents

build:
	go build -o weir ./cmd/weir

test:
	go test $(RACE) ./...
	go test $(SIMULATIONS)
	cd e2e && go test -parallel 4 ./...
	@python3 -c 'import openai' 2>/dev/null || echo "skipped: the Python SDK (pip install openai)"
	@cd e2e/sdks && node --input-type=module -e 'import "openai"' 2>/dev/null || echo "skipped: the Node SDK (npm install, in e2e/sdks)"
	@for p in redis-server chromium promtool; do command -v $$p >/dev/null || echo "skipped: the tests that need $$p"; done

lint:
	go build ./... && go vet ./... && go mod tidy -diff && golangci-lint run
	cd e2e && go vet ./... && go mod tidy -diff && golangci-lint run

# weir.schema.json, what is new in api.txt, and the tables of fields in docs/translation.md.
generate:
	go test ./internal/config -run Schema -update
	go test ./cmd/weir -run API -update
	go test ./internal/wire -run Manual -update

dist:
	for target in $(TARGETS); do \
	  CGO_ENABLED=0 GOOS=$${target%-*} GOARCH=$${target#*-} go build -trimpath -ldflags='-s -w' -o dist/$$target/ ./cmd/weir || exit 1; \
	done

bench:
	go test -run '^$$' -bench . ./internal/enginetest ./internal/admit ./internal/wire/...

# The gateway's CPU time and memory, beside nginx's and a bare relay's. BASELINE names an earlier build to measure too.
# ROWS picks from small,large,stream,memory.
overhead: build
	go run ./internal/overhead $(if $(BASELINE),-baseline "$(BASELINE)") $(if $(ROWS),-rows "$(ROWS)")

# The scheduling benchmark, at ten seeds. TRACE names a CSV file to replay in place of generated traffic.
schedule:
	cd internal/schedule && go test -run Standards -timeout 0 -seeds 10 -table -replay "$(abspath $(TRACE))"

# Plays a folder of recorded exchanges through the gateway. internal/replay describes the files.
replay:
	go run ./internal/replay $(if $(RECORDINGS),"$(RECORDINGS)")

# Runs the real Codex, Claude Code and Gemini CLI through the gateway, on Linux. They get a cleared environment and a
# network with only loopback, and end with their process namespace. CASES is a pattern, such as codex or to-gemini.
agents: build
	cd e2e/agents && npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	env -i PATH="$$PATH" unshare --map-root-user --net --pid --mount-proc --kill-child \
	  sh -c 'ip link set lo up && node e2e/agents/run.js ./weir "$$1"' sh '$(CASES)'

soak:
	go test ./internal/gateway -run Soak -v -timeout 30m -soak 1000000
	cd e2e && go test -run Soak -v -timeout 30m -soak 60
	cd e2e && go test -run SpreadsheetSurvives -v -rows 100000

fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ name; do \
	  go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit 1; \
	done
