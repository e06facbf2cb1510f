PYTHON ?= python3
BIN := .venv/bin
MODEL ?= local

.PHONY: demo test lint schemas

# The example is copied, so that every demo starts from a bare skill.
demo: .venv/.local
	rm -rf runs/demo && mkdir -p runs/demo && cp -R skills/examples/library-desk runs/demo/
	$(BIN)/agent-audit run runs/demo/library-desk --model $(MODEL)

test: .venv/.dev
	$(BIN)/pytest -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: .venv/.dev
	$(BIN)/python -m agent_audit.store.json_schemas schemas

.venv/.local .venv/.dev: .venv/.%: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
