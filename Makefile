# Each target makes the environment that it needs.
PYTHON ?= python3
# The tests run on one PyTorch release; the package itself accepts a range.
TORCH := torch==2.13.0
# Deno lints the page's scripts. It would otherwise ask the network for a newer release.
export DENO_NO_UPDATE_CHECK := 1

.PHONY: demo test test-newest test-oldest browser lint benchmark

demo: .venv-demo/installed
	.venv-demo/bin/lipread demo

# One thread each, or the two workers wait on each other.
test: lint browser
	OMP_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile

# The built wheel on the newest Python, and at the lower bounds of its dependencies.
test-newest test-oldest:
	PYTHON=$(PYTHON) .ci/installed $(@:test-%=%)

# The page is tested in a real browser. This finds one, or else installs one.
browser: .venv/installed
	.venv/bin/python -P tests/support/browser.py

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv/bin/deno lint --quiet
	.venv/bin/deno fmt --check --quiet
	.venv/bin/deno check --quiet src/lipread/server/page/*.js

benchmark: .venv/installed
	.venv/bin/python -m benchmarks

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(TORCH) --editable '.[train,serve,cluster,test]'
	touch $@
