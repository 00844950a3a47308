# Each recipe is a plain command, so that it runs in cmd.exe as in a POSIX shell.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
VENV_PYTHON := ".venv/$(SCRIPTS)/python"
LOWEST := .venv/lowest
TORCH := .venv/torch
DEMO := demo-output

.PHONY: demo lint lint-js pytest test test-lowest test-torch wheel-test

demo: export DEMO_IMAGES := $(value IMAGES)
demo: .venv/demo
	$(VENV_PYTHON) scripts/demo.py $(DEMO)

test: lint pytest

lint: .venv/dev
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m ruff format --check .
	$(VENV_PYTHON) -m mypy

# The tests start many processes, and where Python keeps no bytecode each would compile the source again.
pytest test-torch: export PYTHONDONTWRITEBYTECODE :=
# Idle threads of OpenMP and OpenBLAS spin, which on busy cores makes some tests three times as slow.
pytest test-torch: export OMP_WAIT_POLICY := PASSIVE
pytest test-torch: export OPENBLAS_THREAD_TIMEOUT := 4

# The tests often wait, so two cores have room for three workers.
pytest: .venv/dev
	$(VENV_PYTHON) -m pytest --numprocesses 3

# With the oldest version that pyproject.toml allows of each direct dependency. What those depend on is the
# newest, and warns them of deprecations.
test-lowest: .venv/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet "uv>=0.8"
	$(VENV_PYTHON) -m uv venv --quiet --clear --python $(VENV_PYTHON) $(LOWEST)
	$(VENV_PYTHON) -m uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	"$(LOWEST)/$(SCRIPTS)/python" -m pytest -W ignore::DeprecationWarning $(TESTS)

# The torch extra is large and holds back other packages, so it has an environment of its own.
test-torch: $(TORCH)/pyvenv.cfg
	"$(TORCH)/$(SCRIPTS)/python" -m pip install --quiet --no-compile torch==2.13.0 --editable ".[test,torch]"
	"$(TORCH)/$(SCRIPTS)/python" -m pytest tests/test_torch.py

lint-js:
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings

wheel-test: .venv/dev
	$(VENV_PYTHON) scripts/try_install.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

$(TORCH)/pyvenv.cfg:
	$(PYTHON) -m venv $(TORCH)

.venv/demo .venv/dev: .venv/%: pyproject.toml | .venv/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet --editable ".[$*]"
	echo installed > "$@"
