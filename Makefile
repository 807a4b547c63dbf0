# Each target makes the environment that it needs.
PYTHON ?= python3
# The tests run on one PyTorch release; the package itself accepts a range.
TORCH := torch==2.13.0

.PHONY: demo test lint benchmark

demo: .venv-demo/installed
	.venv-demo/bin/lipread demo

# One thread each, or the two workers wait on each other.
test: lint
	OMP_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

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
