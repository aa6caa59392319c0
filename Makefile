PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-ui test-alerts e2e lint bench schemas constraints

demo: $(INSTALLED)
	$(BIN)/gitops-ctl demo

test: lint
	$(BIN)/pytest -n 2

# Needs chromium on PATH, or its path in CHROMIUM.
test-ui: $(INSTALLED)
	$(BIN)/pytest tests/browser

# Needs promtool on PATH.
test-alerts:
	promtool check rules deploy/alerts.yaml
	promtool test rules deploy/alerts_test.yaml

# Real containers on a real node. Needs Linux and root, and installs the Debian packages that are missing.
e2e: $(INSTALLED)
	$(BIN)/python -m tests.e2e $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gitops-ctl needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[sandbox,dev]'
	@touch $@

# Regenerates the built-in kinds' schemas. For a new Kubernetes, first raise NEWEST_KUBERNETES in api/known_kinds.py.
schemas: $(INSTALLED)
	rm -rf build/schemas
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --dest build/schemas kubernetes-validate
	$(BIN)/python -m gitops_ctl.check.generate build/schemas/*.whl

# Moves every pin to the newest version that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --no-compile --editable '.[sandbox,dev]'
	{ echo '# Written by `make constraints`.'; build/constraints/bin/pip freeze --exclude-editable; } > constraints.txt
