PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint slow cluster

demo: .venv/installed
	@$(BIN)/outwood demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

slow: .venv/installed-dev
	$(BIN)/pytest -m slow -n 2

cluster: .venv/installed-spark
	@command -v java >/dev/null || { echo "make cluster needs Java 17 on PATH." >&2; exit 1; }
	$(BIN)/pytest -m cluster

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable '.[dev]'
	@touch $@ .venv/installed

.venv/installed-spark: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable '.[dev,spark]'
	@touch $@ .venv/installed-dev .venv/installed
