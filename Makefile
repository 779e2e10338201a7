PYTHON ?= python3
BIN = .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo install test test-exports lint

demo: install
	$(BIN)/train-ga --size 8 --out demo.bitspot
	$(BIN)/bitspot scan --sample --model demo.bitspot --draw found

install: .venv/installed

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not toolchain"

# The exports, built and run with compilers, simulators and emulators.
test-exports: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m toolchain

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@
