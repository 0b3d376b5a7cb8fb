# Every target does its own set-up in .venv. ARGS goes to the command: make test ARGS="-k slurm"
PYTHON ?= python3
PYTHON_VERSION := $(file < .python-version)
WORKERS ?= 2
BIN := .venv/bin
CREATED := .venv/.created-$(PYTHON_VERSION)
INSTALLED := .venv/.installed
INSTALLED_DEV := .venv/.installed-dev
# Otherwise DeepSpeed's installer may compile its C++ operators, which mlpt does not use.
PIP_INSTALL := DS_BUILD_OPS=0 $(BIN)/python -m pip install --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadgroup
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(PYTHON_VERSION)".split("."))))'

.PHONY: install demo test test-all lint constraints

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/mlpt demo $(ARGS)

test: $(INSTALLED_DEV)
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: $(INSTALLED_DEV)
	$(PYTEST) $(ARGS)

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Pins what .venv holds. Without its local suffix, torch's pin fits the CPU and the CUDA build.
constraints:
	echo '# The versions that the tests pass with. `make constraints` writes this file.' > constraints.txt
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' >> constraints.txt

# A .venv of an older Python is replaced, but only once a newer Python is known to be at hand.
$(CREATED):
	@if ! $(BIN)/python $(IS_RECENT) 2>/dev/null || ! test -e $(BIN)/pip; then \
		$(PYTHON) $(IS_RECENT) || { echo "mlpt needs Python $(PYTHON_VERSION) or newer: make PYTHON=..." >&2; exit 1; }; \
		echo "Making a new .venv with $(PYTHON)."; \
		$(PYTHON) -m venv --clear .venv; \
	fi
	touch $@

$(INSTALLED): pyproject.toml constraints.txt $(CREATED)
	$(PIP_INSTALL) --editable .
	touch $@

$(INSTALLED_DEV): pyproject.toml constraints.txt $(CREATED)
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@ $(INSTALLED)
