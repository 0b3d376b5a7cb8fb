# Every target does its own set-up in .venv. ARGS goes to the command: make test ARGS="-k slurm"
PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
INSTALLED := .venv/.installed
INSTALLED_DEV := .venv/.installed-dev
# Otherwise DeepSpeed's installer may compile its C++ operators, which mlpt does not use.
PIP_INSTALL := DS_BUILD_OPS=0 $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: install demo test lint constraints

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/mlpt demo $(ARGS)

test: $(INSTALLED_DEV)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadgroup $(ARGS)

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Pins what .venv holds. Without its local suffix, torch's pin fits the CPU and the CUDA build.
constraints:
	echo '# The versions that the tests pass with. `make constraints` writes this file.' > constraints.txt
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' >> constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("mlpt needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	touch $@

$(INSTALLED_DEV): pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@ $(INSTALLED)
