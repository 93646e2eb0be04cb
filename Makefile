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

.PHONY: build demo test test-services test-agents test-release test-kernels soak fuzz lint vuln bench dist clean

build:
	CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X main.version=$(VERSION)' -o $(BINARY) ./cmd/mirage-mount

demo: build
	scripts/demo $(BINARY)

test:
	go test $(TESTFLAGS) ./...

# Against real servers on loopback: weed (SeaweedFS), sshd and redis-server.
test-services:
	go test -tags services -run TestService -p 1 $(TESTFLAGS) ./internal/mounts/s3 ./internal/mounts/ssh ./internal/mounts/redis

# The real agents, against a scripted model. They lie where the tests' ordinary user can read them.
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
AGENTS_DIR ?= /var/tmp/mirage-mount-agents$(if $(LATEST),-latest)

test-agents:
	scripts/agents $(AGENTS_DIR) $(if $(LATEST),$(shell echo $(AGENTS) | sed -E 's/@[0-9.]+/@latest/g'),$(AGENTS))
	PATH=$(AGENTS_DIR)/node_modules/.bin:$$PATH go test -count 1 -tags agents -exec $(CURDIR)/scripts/offline -run '^TestAgents?[A-Z]' $(TESTFLAGS) ./integration

# Builds the first release, and tries its stored formats and its examples on today's code.
test-release:
	go test -tags release -run '^TestRelease$$' $(TESTFLAGS) ./integration

# The sandbox's tests under QEMU. It needs root: see scripts/vm.
KERNELS ?= amd64:bookworm amd64:trixie arm64:bookworm
KERNEL_TESTS ?= ^TestRun(IsT|KeepsThe|Cannot|HasEvery|Behaves|Exposes|Honours)|NothingOutlives|GitInAFresh|CommandRulesBind|LanesAreBound|MovedOutOfALane|HostReplacesALane
LIMIT_TESTS ?= Hog|InMemoryFillsUp|ForkLoop|ACgroup|AWriterIsStopped/(tmp|home|stage)

test-kernels:
	$(foreach k,$(KERNELS),TESTS='$(KERNEL_TESTS)' LIMITS='$(LIMIT_TESTS)' scripts/vm $(subst :, ,$(k)) $(TESTFLAGS) &&) true

soak:
	go test -count 1 -v -timeout 0 ./integration/differential -seeds $(SEEDS) | awk '!/^ *(===|--- PASS)/; /^FAIL/ { failed = 1 } END { exit failed }'
	go test -count 1 -timeout 0 -run 'Edit|Replacement|LinkOutside|BothSides|JustBuilt|RefusedWrite|UnderALock' ./integration -rounds 3000
	go test -count 1 -timeout 0 -run TestRandomGitCommands ./integration -gitseeds 50
	go test -count 1 -v -timeout 0 -run 'TestSoak/$(ONLY)' ./integration -soak $(SOAKTIME)
	go test -count 1 -timeout 0 -run 'Review|ThatGitWouldRun' ./integration -every-git

fuzz:
	scripts/fuzz $(FUZZTIME) '$(ONLY)' $(TESTFLAGS)

# Its cache holds findings by the path of the checkout that made them, where another checkout's exclusions do not match.
lint: $(LINT_DIR)/golangci-lint
	GOLANGCI_LINT_CACHE=$(LINT_DIR)/../cache$(CURDIR) $< run ./...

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
