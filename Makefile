PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Where pip can find PyTorch's CPU build, this version takes it. Any that Stable-Baselines3 accepts will do.
TORCH ?= torch==2.13.0
ALGO ?= td
STEPS ?= 3000000
ifeq ($(ALGO),ppo)
RUN ?= runs/first-$(STEPS)
RUN_NEEDS := $(VENV)/.installed
MODEL := model.zip
SETTINGS := --set evaluations=5
else
RUN ?= runs/first-td-$(STEPS)
RUN_NEEDS := $(VENV)/.base-installed
MODEL := model.npz
SETTINGS := --set evaluations=1 --set eval_deals=200
endif

# The supported Pythons are the classifiers in pyproject.toml, oldest first.
PYTHONS := $(shell sed -n 's/.*Python :: \(3\.[0-9]*\)".*/\1/p' pyproject.toml)
LOWEST := $(shell sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml)
LOWEST_EXTRAS := $(shell grep -E '^(plot|web) =' pyproject.toml | grep -oE '[a-z]+>=[0-9.]+' | sed 's/>=/==/')
LOWEST_TRAIN := $(shell sed -n '/^onnx =/p;/^train =/,/^]/p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | grep -v ^torch | sed 's/>=/==/')
TEST_TOOLS := hypothesis pytest pytest-xdist
PYTEST := pytest -q -n 2 --dist loadgroup

.PHONY: run test lint lint-web test-web test-slow test-newest test-lowest test-lowest-train test-install test-ray \
  test-windows test-arm examples docs leaderboard

$(VENV)/.base-installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@ $(VENV)/.base-installed

# Trains on both games at once. A finished run is not repeated, and a stopped one goes on.
run: $(RUN_NEEDS)
	$(MAKE) --no-print-directory -j 2 train-Scoundrel-v0 train-Stormy-v0
	@for id in Scoundrel-v0 Stormy-v0; do echo; \
	  $(BIN)/solitaire-gym bench --env $$id --deals 1000000:1010000 \
	    --agent $(RUN)/$$id/$(MODEL) --agent random --agent heuristic --agent value || exit; \
	done

# Progress comes in whole lines here, so that the two runs do not draw over each other.
train-%:
	@TTY_COMPATIBLE=0 $(BIN)/solitaire-gym train --env $* --algo $(ALGO) --steps $(STEPS) --seed 0 $(SETTINGS) \
	  --out $(RUN)/$* --resume >/dev/null

test: $(VENV)/.installed
	$(BIN)/$(PYTEST)

test-slow: $(VENV)/.installed
	$(BIN)/$(PYTEST) -m slow

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

node_modules/.installed: package.json
	npm install --silent
	touch $@

lint-web: node_modules/.installed
	npx biome ci --colors=off
	npx tsc

# Needs Chromium on the path, or named by CHROMIUM. With SCREENSHOTS=DIR it leaves a picture of every screen there.
test-web: $(VENV)/.installed
	$(BIN)/pytest -q -m web tests/web

# PyTorch is left out of these two: its CPU build is a large download, and lags behind the newest Python.
test-newest:
	python=$$(.ci/python $(lastword $(PYTHONS))) && $$python -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet $(TEST_TOOLS) --editable '.[plot,web]'
	.venv-newest/bin/$(PYTEST) --without-torch --ignore tests/web

# Numba checks no bounds unless asked to, and this run asks. The checked kernels get a cache of their own.
test-lowest:
	python=$$(.ci/python $(firstword $(PYTHONS))) && $$python -m venv .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet $(TEST_TOOLS) $(LOWEST) $(LOWEST_EXTRAS) --editable '.[plot,web]'
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/cache .venv-lowest/bin/$(PYTEST) --without-torch --ignore tests/web

# These shadow the newest versions, so that PyTorch need not be installed again.
test-lowest-train: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $(VENV)/lowest $(LOWEST_TRAIN)
	PYTHONPATH=$(abspath $(VENV))/lowest $(BIN)/$(PYTEST) -m "not install" \
	  tests/agents/test_networks.py tests/agents/test_sb3.py

test-install: $(VENV)/.installed
	$(BIN)/$(PYTEST) -m install

test-windows test-arm: test-%: $(VENV)/.installed
	VENV=$(VENV) .ci/platform $*

test-ray: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[ray]'
	$(BIN)/pytest -q -m cluster
	$(PYTHON) -m venv .venv-rllib
	.venv-rllib/bin/python -m pip install --quiet $(TORCH) 'ray[rllib]>=2.60' --editable .
	.venv-rllib/bin/python examples/rllib_masking.py

# gymnax holds Gymnasium back, so the other libraries get a venv of their own.
.venv-examples/.installed: pyproject.toml examples/requirements.txt
	$(PYTHON) -m venv .venv-examples
	.venv-examples/bin/python -m pip install --quiet $(TORCH) $(TEST_TOOLS) --requirement examples/requirements.txt \
	  --editable '.[train,jax,openenv,openspiel]'
	touch $@

examples: .venv-examples/.installed
	PATH="$(CURDIR)/.venv-examples/bin:$$PATH" $(PYTEST) -m libraries --ignore tests/web --durations 10

docs: $(VENV)/.installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir $(VENV)/doctrees docs site

# The command prints the README's table, which goes between its two marks.
leaderboard: $(VENV)/.installed
	$(BIN)/solitaire-gym leaderboard --out docs/results >$(VENV)/table.md
	sed -i -e '/<!-- players -->/,/<!-- end -->/{/^|/d}' -e '/<!-- players -->/r $(VENV)/table.md' README.md
