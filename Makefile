PYTHON ?= python3
BIN := .venv/bin
MODEL ?= local
AGENTS := @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

.PHONY: demo test lint schemas agents

# The example is copied, so that every demo starts from a bare skill.
demo: .venv/.local
	rm -rf runs/demo && mkdir -p runs/demo && cp -R skills/examples/library-desk runs/demo/
	$(BIN)/agent-audit run runs/demo/library-desk --model $(MODEL)

# The tests of a program that is absent are skipped, and listed at the end with the remedy.
test: .venv/.dev
	PATH="$(CURDIR)/.venv/agents/node_modules/.bin:$$PATH" $(BIN)/pytest -n 2 -rfEs

# The versions of Codex, Gemini CLI and OpenCode that are tested. They need Node.js 20, and take 900 MB.
agents:
	npm install --prefix .venv/agents --no-save --no-package-lock --no-audit --no-fund --prefer-offline $(AGENTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: .venv/.dev
	$(BIN)/python -m agent_audit.store.json_schemas schemas
	$(BIN)/python tests/help_page.py

.venv/.local .venv/.dev: .venv/.%: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
