PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint servers generate bench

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

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.product
