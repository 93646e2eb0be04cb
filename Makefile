VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BINARY := bin/mirage-mount
TESTFLAGS ?=
SOAKTIME ?= 10m
SEEDS ?= 500
FUZZTIME ?= 1m

# Built outside the module, so that its many dependencies stay out of go.mod.
LINT_VERSION := 2.12.2
LINT_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mirage-mount/golangci-lint-$(LINT_VERSION)/bin
VULN_VERSION := 1.11.0
VULNDB ?= https://vuln.go.dev

.PHONY: build demo test test-services soak fuzz lint vuln bench dist clean

build:
	CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X main.version=$(VERSION)' -o $(BINARY) ./cmd/mirage-mount

demo: build
	scripts/demo $(BINARY)

test:
	go test $(TESTFLAGS) ./...

# Against real servers on loopback: weed (SeaweedFS), sshd and redis-server.
test-services:
	go test -tags services -run TestService -p 1 $(TESTFLAGS) ./internal/mounts/s3 ./internal/mounts/ssh ./internal/mounts/redis

soak:
	go test -count 1 -v -timeout 0 ./integration/differential -seeds $(SEEDS) | awk '!/^ *(===|--- PASS)/; /^FAIL/ { failed = 1 } END { exit failed }'
	go test -count 1 -v -timeout 0 -run 'TestSoak/$(ONLY)' ./integration -soak $(SOAKTIME)

fuzz:
	scripts/fuzz $(FUZZTIME) '$(ONLY)' $(TESTFLAGS)

lint: $(LINT_DIR)/golangci-lint
	$< run ./...

$(LINT_DIR)/golangci-lint:
	GOBIN=$(LINT_DIR) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# It needs the database, so CI does not run it. VULNDB may be a file:// URL of a copy.
vuln:
	go run golang.org/x/vuln/cmd/govulncheck@v$(VULN_VERSION) -db $(VULNDB) ./...

bench: build
	go run ./bench $(ONLY)

dist: build
	scripts/dist $(VERSION) $(ARCHS)

clean:
	rm -rf bin dist
