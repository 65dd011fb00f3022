# The race detector needs a C compiler. Where there is none, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build test lint schedule

build:
	go build -o weir ./cmd/weir

test:
	go test $(RACE) ./...
	cd e2e && go test $(RACE) ./...
	@python3 -c 'import openai' 2>/dev/null || echo "skipped: the Python SDK (pip install openai)"
	@cd e2e/sdks && node --input-type=module -e 'import "openai"' 2>/dev/null || echo "skipped: the Node SDK (npm install, in e2e/sdks)"
	@for p in redis-server; do command -v $$p >/dev/null || echo "skipped: the tests that need $$p"; done

lint:
	go build ./... && go vet ./... && go mod tidy -diff && golangci-lint run
	cd e2e && go vet ./... && go mod tidy -diff && golangci-lint run

# The scheduling benchmark. TRACE names a CSV file to replay in place of generated traffic.
schedule:
	cd internal/schedule && go test -run Table -timeout 0 -table -trace "$(abspath $(TRACE))"
