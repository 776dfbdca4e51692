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

.PHONY: run test lint lint-web test-web test-bounds test-install test-ray test-matrix examples leaderboard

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
	$(BIN)/pytest -q -n 2 --dist loadgroup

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

# Numba checks no bounds unless asked to. The checked kernels get a cache of their own.
test-bounds: $(VENV)/.installed
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/bounds-cache $(BIN)/pytest -q -n 2 --dist loadgroup

test-install: $(VENV)/.installed
	$(BIN)/pytest -q -m install

test-ray: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[ray]'
	$(BIN)/pytest -q -m cluster

# Pairs of PYTHON:GYMNASIUM. "lowest" takes the lowest version that pyproject.toml allows of every base dependency.
# PyTorch is a large download, so the PPO tests run only for the pairs in WITH_TORCH.
MATRIX ?= 3.11:newest 3.11:lowest 3.12:1.1.1 3.13:1.2.2
WITH_TORCH ?= 3.11:newest
LOWEST = $(shell sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml)
test-matrix:
	@for pair in $(MATRIX); do \
	  python=$${pair%:*}; version=$${pair#*:}; venv=.venv-$$python-$$version; \
	  case $$version in newest) pins=;; lowest) pins="$(LOWEST)";; *) pins=gymnasium==$$version;; esac; \
	  packages="griffe pytest pytest-xdist hypothesis matplotlib --editable ."; \
	  case " $(WITH_TORCH) " in *" $$pair "*) packages="$(TORCH) $$packages[train]";; esac; \
	  echo "== Python $$python, $${pins:-newest}"; \
	  python$$python -m venv $$venv && set -f && $$venv/bin/python -m pip install --quiet $$pins $$packages && \
	  NUMBA_CACHE_DIR=$$PWD/$$venv/cache $$venv/bin/pytest -q -n 2 --dist loadgroup || exit; \
	done

# RLlib pins its own Gymnasium, so the examples get a venv of their own.
.venv-examples/.installed: pyproject.toml examples/requirements.txt
	$(PYTHON) -m venv .venv-examples
	.venv-examples/bin/python -m pip install --quiet $(TORCH) pytest hypothesis --requirement examples/requirements.txt \
	  --editable '.[train,jax,openenv,openspiel]'
	touch $@

examples: .venv-examples/.installed
	@for example in examples/*.py; do echo "== $$example"; .venv-examples/bin/python $$example || exit; done
	PATH="$$PWD/.venv-examples/bin:$$PATH" jupyter-execute examples/tour.ipynb
	.venv-examples/bin/pytest -q tests/core/test_bridges.py

leaderboard: $(VENV)/.installed
	$(BIN)/solitaire-gym leaderboard
