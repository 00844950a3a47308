PYTHON ?= python3
BIN := .venv/bin
DEMO := demo-output

.PHONY: demo test wheel-test

demo: .venv/demo
	$(BIN)/python scripts/demo.py $(DEMO) "$$IMAGES"

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

wheel-test: .venv/dev
	$(BIN)/python scripts/try_install.py

.venv/demo .venv/dev: .venv/%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
