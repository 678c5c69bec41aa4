PYTHON ?= python3
VENV ?= .venv
VENDOR ?= .venv-vendor
BIN := $(VENV)/bin
# In the files' own order: by their number of tests, the slow files with few would come last.
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test quick lint browser vendor docs clean

demo: $(VENV)/.installed
	$(BIN)/partdiff demo

test: lint browser
	$(PYTEST)

# For work in progress: what needs little of TVM, and a few whole runs through the command line.
quick: lint
	$(PYTEST) tests/analysis/test_alignment.py tests/analysis/test_causes.py \
		tests/analysis/test_ranking.py tests/api tests/cli/test_cli.py tests/engines \
		tests/formats/rules tests/formats/test_detect.py tests/gate/test_config.py \
		tests/gate/test_rules.py tests/snapshot tests/worker/checks tests/worker/engines/test_contract.py \
		tests/worker/frontends/test_onnx.py tests/worker/process

lint: $(VENV)/.installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Without a browser, the tests of the HTML report are skipped.
browser: $(VENV)/.installed-dev
	@[ -n "$$PARTDIFF_CHROMIUM" ] || command -v chromium >/dev/null \
		|| PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT=10000 $(BIN)/playwright install --only-shell chromium >/dev/null 2>&1 \
		|| echo "No Chromium could be obtained: the browser tests will be skipped."

# Every command on a vendor's fork of TVM, in an environment of its own.
vendor: $(VENV)/.installed $(VENDOR)/.installed
	$(BIN)/python -m benchmarks.vendor $(VENDOR)/bin/python

docs: $(VENV)/.installed
	$(BIN)/partdiff explain --format markdown > docs/reference/findings.md.new
	mv docs/reference/findings.md.new docs/reference/findings.md

clean:
	rm -rf $(VENV) $(VENDOR) build dist .mypy_cache .ruff_cache .pytest_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed

# The vendor's wheel exists for these two Pythons only.
$(VENDOR)/.installed: benchmarks/vendor-requirements.txt
	python="$(VENDOR_PYTHON)"; for each in python3.8 python3.10 \
		"$$(pyenv prefix 3.8 2>/dev/null)/bin/python3.8" "$$(pyenv prefix 3.10 2>/dev/null)/bin/python3.10"; do \
		[ -z "$$python" ] && "$$each" -c '' 2>/dev/null && python="$$each"; done; \
	[ -n "$$python" ] || { echo "Give VENDOR_PYTHON the path of a Python 3.8 or 3.10."; exit 2; }; \
	"$$python" -m venv --clear $(VENDOR)
	$(VENDOR)/bin/python -m pip install --quiet -r $<
	touch $@
