PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTHONS ?= python3.11 python3.13
LOCK := requirements-dev.lock

.PHONY: demo test lint servers generate bench site picture packages lowest lock

demo: $(VENV)/.product
	@$(BIN)/clusterctl demo --tour

test: lint servers
	$(BIN)/pytest -n 4 --dist loadgroup

lint: $(VENV)/.development
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

servers:
	tests/lab/install.sh

generate: $(VENV)/.development
	$(BIN)/python -m tests.generate

# ONLY=exec runs tests/benchmarks/bench_exec.py alone.
bench: $(VENV)/.development servers
	$(BIN)/python -m tests.benchmarks $(ONLY)

# Look at it with: python3 -m http.server --bind 127.0.0.1 --directory build/site
site: $(VENV)/.development
	$(BIN)/python site/build.py build/site

picture: $(VENV)/.product
	$(BIN)/python site/picture.py docs/tour.svg

# A wheel, an sdist and a git install each run the tour, on each of PYTHONS.
packages: $(VENV)/.development
	$(BIN)/python -m tests.installations $(PYTHONS)

# The tests, with each dependency at the oldest version that pyproject.toml allows.
lowest: $(VENV)/.development servers
	$(BIN)/uv venv -q --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip compile -q --python $(BIN)/python --resolution lowest-direct --no-deps \
		--extra mcp -o build/lowest/bounds.txt pyproject.toml
	$(BIN)/uv pip install -q --python build/lowest -c build/lowest/bounds.txt -e '.[dev]'
	build/lowest/bin/pytest -n 4 --dist loadgroup $(ONLY)

# Run it after changing a dependency. UPGRADE=--upgrade moves every version forward.
lock: $(VENV)/.development
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate $(UPGRADE) -o $(LOCK) pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.development: pyproject.toml $(LOCK) | $(BIN)/python
	$(BIN)/pip install -q -c $(LOCK) -e '.[dev]'
	@touch $@ $(VENV)/.product
