.DEFAULT_GOAL := help
.PHONY: help build lint test stress interop rehearsal jax bench demo clean

# npm writes this file last, so an interrupted install counts as stale.
INSTALLED := node_modules/.package-lock.json

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

build: $(INSTALLED) ## Build the CLI, dist/cli.cjs
	npm run --silent build

lint: $(INSTALLED) ## Check style, layers and types
	npm run --silent lint

test: build ## Run the unit and end-to-end tests, on a real engine and registry
	scripts/rig/run.sh --tools npx vitest run --project unit --project e2e

stress: build ## Run the long tests: kills, random histories, comparisons with BuildKit, and a large family
	scripts/rig/run.sh --tools npx vitest run --project stress

interop: build ## Check against oras, crane, cosign, moto and Slurm; needs micromamba
	scripts/rig/run.sh --tools --browser scripts/rig/peers.sh scripts/rig/slurm.sh npx vitest run --project interop

rehearsal: build ## Build the JAX family on stand-ins, with no CUDA or internet; ARCH=amd64,arm64 and FLAVORS=jax choose
	npx esbuild scripts/rehearsal/main.ts --bundle --platform=node --format=esm --packages=external --log-level=warning \
	  --outfile=node_modules/.cache/rehearsal.mjs
	ARCH='$(ARCH)' FLAVORS='$(FLAVORS)' scripts/rig/run.sh node node_modules/.cache/rehearsal.mjs

jax: build ## Build, test and release base, jax and equinox on real JAX; CUDA=1 adds CUDA, OUT=dir keeps them; needs micromamba
	npx esbuild scripts/jax/main.ts --bundle --platform=node --format=esm --packages=external --log-level=warning \
	  --outfile=node_modules/.cache/jax.mjs
	CUDA='$(CUDA)' OUT='$(OUT)' scripts/rig/run.sh node node_modules/.cache/jax.mjs

bench: build ## Time imgbuild beside its peers; ONLY=publish,copy,limited,cut,export,build,realistic,old,plan picks jobs; needs micromamba
	npx esbuild scripts/bench/main.ts --bundle --platform=node --format=esm --packages=external --log-level=warning \
	  --outfile=node_modules/.cache/bench.mjs
	ONLY='$(ONLY)' ROUNDS='$(ROUNDS)' scripts/rig/run.sh --tools scripts/rig/peers.sh node node_modules/.cache/bench.mjs

demo: build ## Build, publish and run examples/hello for amd64 and arm64
	scripts/rig/run.sh scripts/demo.sh

clean: ## Remove the build and node_modules; the rig's downloads stay
	rm -rf dist coverage node_modules

# The install scripts would only compile optional native addons and build a second time.
$(INSTALLED): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
