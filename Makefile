# Tools that scripts/install-deps fetched come first. Debian keeps sbin off a user's PATH.
export PATH := $(CURDIR)/bin/tools:$(PATH):/usr/sbin:/sbin

# The linter's results hold absolute paths, so two checkouts cannot share them.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

# Static programs without this machine's paths, or the debugger's tables that the linker would drop.
# With one setting for builds, tests and packages, Kubernetes' libraries are compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath -gcflags=all=-dwarf=false

HOST_ARCH := $(shell go env GOHOSTARCH)
# The architectures of the servers to install, of the packages, and of the container image.
# The demo and the quick tests boot only machines like this one.
export MACHINES ?= $(if $(filter demo images test unit race,$(MAKECMDGOALS)),$(HOST_ARCH),amd64 arm64)
ARCHS = amd64 arm64
ARCH = $(HOST_ARCH)
IMAGE ?= localhost/ingot:latest
DIST = dist
# foreign names program $1 for each architecture in $2 but this machine's, where `go install` would leave it.
foreign = $(patsubst %,bin/linux_%/$1,$(filter-out $(HOST_ARCH),$2))
PACKAGING = go run ./deploy/packaging -machines '$(MACHINES)' -o '$(DIST)'

# The compiler, and Ingot under test, spend up to half of their time collecting garbage, unless they may use more memory.
ROOMY = GOGC=400 GOMEMLIMIT=2GiB

LAB ?= lab
# `make lint` vets, which would otherwise be done again for each way of building.
GO_TEST = go test -vet=off
# These test the built program from outside, so the race detector would watch only the tests themselves.
PROGRAM_TESTS = ./workflows/internal/consenttest ./workflows/internal/crashtest
UNIT_PACKAGES = $(filter-out $(shell go list ./e2e $(PROGRAM_TESTS)),$(shell go list ./...))
# These unpack or parse large inputs, which takes ten times as long under the race detector.
PARSING_PACKAGES = %/hookos %/ingot/hardware %/clusterfile %/osimage
# These have no need of Kubernetes' clients, which take minutes to compile once more for the race detector.
LIGHT_PACKAGES = $(filter $(filter-out $(PARSING_PACKAGES),$(UNIT_PACKAGES)),$(shell go list -test -f '{{.ImportPath}} {{.Deps}}' ./... | sed -n '\|k8s.io/client-go|!s/\.test .*//p'))
# The race detector needs cgo. The programs that the tests build for themselves do not get it.
RACE_TEST = $(ROOMY) CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -exec 'env CGO_ENABLED=0' -timeout 30m
GENERATED = api deploy/crds deploy/standalone/crds deploy/v1beta1

.PHONY: FORCE help build dist image deploy undeploy clusterctl demo test images unit race e2e bench lint generate clean dist-deps demo-deps test-deps e2e-deps lint-deps

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

GO_BUILD = $(ROOMY) go build
BUILD_INGOT = $(GO_BUILD) -ldflags '-s -w' -o $@ ./cmd/ingot
# The agent carries no commit id, since HookOS is built anew for every agent that differs.
BUILD_AGENT = $(GO_BUILD) -buildvcs=false -ldflags '-s -w' -o $@ ./cmd/ingot-agent
BUILD_NODE = $(GO_BUILD) -buildvcs=false -ldflags '-s -w' -o $@ ./cmd/ingot-node

build: bin/ingot bin/ingot-agent bin/ingot-node $(call foreign,ingot-agent,$(MACHINES)) $(call foreign,ingot-node,$(MACHINES)) ## Build bin/ingot, and its agent and node service for each of MACHINES

bin/ingot: FORCE
	$(BUILD_INGOT)
bin/ingot-agent: FORCE
	$(BUILD_AGENT)
bin/ingot-node: FORCE
	$(BUILD_NODE)
bin/linux_%/ingot: FORCE
	GOARCH=$* $(BUILD_INGOT)
bin/linux_%/ingot-agent: FORCE
	GOARCH=$* $(BUILD_AGENT)
bin/linux_%/ingot-node: FORCE
	GOARCH=$* $(BUILD_NODE)

dist: dist-deps build $(call foreign,ingot,$(ARCHS)) $(call foreign,ingot-agent,$(ARCHS)) ## Write a tarball, a .deb and an SBOM for each of ARCHS to dist
	rm -f $(foreach arch,$(ARCHS),'$(DIST)'/ingot_*_$(arch).*)
	$(PACKAGING) -archs '$(ARCHS)'
	cd '$(DIST)' && sha256sum ingot_* > SHA256SUMS

image: dist-deps build $(call foreign,ingot,$(ARCH)) $(call foreign,ingot-agent,$(ARCH)) ## Write the container image IMAGE for ARCH to dist; PUSH=1 pushes it
	$(PACKAGING) -archs '$(ARCH)' -image '$(IMAGE)' -push=$(or $(PUSH),0)

deploy: ## Run IMAGE in kubectl's cluster, with INTERFACE, TINKERBELL_IP, DHCP_MODE and REPLICAS
	@scripts/deploy

undeploy: ## Take Ingot out of that cluster, and keep the CRDs, the namespaces and your objects
	kubectl delete --ignore-not-found -k deploy/removable
	kubectl -n ingot-system wait --for=delete --timeout=5m pods -l app.kubernetes.io/name=ingot

clusterctl: PROVIDER = $(DIST)/infrastructure-ingot/$(shell git describe --tags --abbrev=0 2>/dev/null || echo v0.0.0)
clusterctl: ## Write the provider files for clusterctl to dist
	mkdir -p '$(PROVIDER)'
	cp deploy/clusterctl/metadata.yaml '$(PROVIDER)'
	kubectl kustomize deploy/clusterctl -o '$(PROVIDER)/infrastructure-components.yaml'

# The programs are built in turn, since they share most of their packages.
demo: ## Netboot a blank virtual machine into a Ready cluster
	$(MAKE) -j2 demo-deps bin/ingot
	$(MAKE) build
	bin/ingot lab up --dir $(LAB)
	kubectl --kubeconfig $(LAB)/kubeconfig get nodes

# Machines boot after the other tests, and a cluster runs alone: its emulation takes every core.
# The tests that run side by side mostly wait, or keep one core busy.
test: unit ## Run the unit tests, then netboot real firmware in QEMU
	@echo 'Netbooting machines. Without KVM this takes 10 to 15 minutes, and prints only what fails.'
	$(GO_TEST) -count=1 -timeout 60m -parallel 4 ./e2e

images: test-deps build ## Put HookOS and the lab's node image into the cache, side by side
	$(GO_TEST) -count=1 -timeout 60m -run '^TestTheImagesAreBuilt$$' ./e2e

unit: test-deps build ## Run the tests that need no whole install
	$(RACE_TEST) -p 3 $(LIGHT_PACKAGES)
	$(ROOMY) $(GO_TEST) -timeout 30m -p 3 $(PROGRAM_TESTS) $(filter-out $(LIGHT_PACKAGES),$(UNIT_PACKAGES))

race: test-deps build ## Run every package's tests under the race detector, the controllers' too
	$(RACE_TEST) $(UNIT_PACKAGES)

# Tests hand this program's clusters and state folders to the present one.
FIRST_RELEASE = 2d5db68
bin/first-release/bin/ingot:
	mkdir -p bin/first-release
	git archive $(FIRST_RELEASE) | tar -x -C bin/first-release
	$(MAKE) -C bin/first-release bin/ingot-agent bin/ingot

# A test that has no network boots the loaders in this folder.
bin/hookos: build
	bin/ingot hookos build -o $@

e2e: e2e-deps build bin/hookos bin/first-release/bin/ingot ## Run every test, the long scenarios too (as root); RUN=pattern picks some
	$(GO_TEST) -tags e2e -count=1 -timeout 24h -p 1 -run '$(RUN)' ./...

bench: test-deps build bin/first-release/bin/ingot ## Measure beside the floor and the peers; RUN=pattern picks some
	$(GO_TEST) -tags e2e -timeout 120m -p 1 -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x ./internal/lab/bootstorm $(PROGRAM_TESTS) ./e2e

lint: lint-deps ## Check types, style, go.mod and generated files
	go build ./...
	go vet -tags e2e ./...
	golangci-lint run --timeout 20m
	go mod tidy -diff
	@before=$$(find $(GENERATED) -type f | sort | xargs sha256sum) && go generate ./... && \
	test "$$before" = "$$(find $(GENERATED) -type f | sort | xargs sha256sum)" || \
	{ echo 'Generated files were out of date. Commit what `make generate` writes.' >&2; exit 1; }

generate: ## Write the CRDs and deep copies
	go generate ./...

clean: ## Stop the demo's lab, and remove what make built
	if test -x bin/ingot; then bin/ingot lab down --dir $(LAB); fi
	rm -rf bin dist

dist-deps demo-deps test-deps e2e-deps lint-deps:
	@scripts/install-deps $(@:-deps=)
