PYTHON ?= python3
BIN := .venv/bin
EXT := vscode-extension
EXT_DEPS := $(EXT)/node_modules/.package-lock.json
NPM := npm --prefix $(EXT) --silent

.PHONY: demo test test-extension lint docs vsix bench

demo: .venv/installed
	$(BIN)/skilldesk check examples
	$(BIN)/skilldesk run examples/hello-world --compare --offline
	@shells=$$($(BIN)/skilldesk doctor --no-clients | grep -E '^[a-z]+ +(bubblewrap|docker)( |$$)'); \
	if echo "$$shells" | grep -q '^ok'; then \
		set -x; $(BIN)/skilldesk audit examples/tasks/zone-map; \
	else \
		printf 'The audit of a task was skipped: no sandbox with a shell is ready.\n%s\n' "$$shells"; \
	fi

test: .venv/installed-dev $(if $(shell command -v npm),test-extension)
	@# The tests start thousands of processes, which may be told to keep no bytecode.
	$(BIN)/python -m compileall -q schemas grading server
	$(BIN)/pytest -n auto --dist worksteal

test-extension: $(EXT_DEPS) | $(BIN)/pip
	$(NPM) test

lint: .venv/installed-dev $(EXT_DEPS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM) run lint

vsix: $(EXT_DEPS) | $(BIN)/pip
	rm -rf $(EXT)/bundled
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $(EXT)/bundled .
	@mkdir -p dist
	$(NPM) run package -- --out ../dist/skilldesk.vsix

docs: .venv/installed
	$(BIN)/python docs/generate.py

bench: .venv/installed-dev .venv/peers/installed
	@test -n "$(SKILLS)" || { echo "Name a folder of skills: make bench SKILLS=DIR" >&2; exit 2; }
	@$(BIN)/python -m benchmarks "$(SKILLS)"

.venv/peers/installed: | $(BIN)/pip
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --disable-pip-version-check agnix skills-ref
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "skilldesk needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed

$(EXT_DEPS): $(EXT)/package-lock.json
	@command -v npm >/dev/null || { echo "The extension needs Node 20 or newer, with npm" >&2; exit 1; }
	npm --prefix $(EXT) ci --ignore-scripts --loglevel=error
