PYTHON ?= python3
TORCH ?= torch
BIN := .venv/bin

# The suites that run compiled code, which `test-targets` repeats for other processors.
KERNEL_TESTS := tests/core tests/geometry tests/methods tests/measures tests/test_degenerate.py
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-targets test-scikit-learn test-floors test-text test-install test-gpu lint bench

demo: .venv/has-core
	mkdir -p out
	$(BIN)/python examples/menu.py out/menu.csv
	$(BIN)/covey analyze out/menu.csv --out out/menu

test: .venv/has-test
	$(PYTEST)

test-targets: .venv/has-test
	NUMBA_CPU_NAME=generic NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNEL_TESTS)
	if grep -qs avx512bw /proc/cpuinfo; then \
		NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+sse2,+avx,+avx2,+fma $(PYTEST) $(KERNEL_TESTS); fi

test-scikit-learn: .venv/has-test
	$(BIN)/python -m tests.scikit_learn

# The oldest versions that pyproject.toml allows, in an environment of their own, without Dask.
test-floors:
	$(PYTHON) -m venv .venv-floors
	$(PYTHON) tests/floors.py > .venv-floors/requirements.txt
	.venv-floors/bin/pip install -q -r .venv-floors/requirements.txt -e .
	$(subst $(BIN),.venv-floors/bin,$(PYTEST))

# A real sentence-transformers model, which is downloaded. Other tests never see PyTorch.
test-text:
	$(PYTHON) -m venv .venv-text
	.venv-text/bin/pip install -q $(TORCH) -e '.[text]' pytest hypothesis
	.venv-text/bin/pytest -q tests/prepare/test_text_encoders.py

# `make test-install PYTHONS="python3.11 python3.14"` tries several versions.
test-install: .venv/has-test
	COVEY_TEST_PYTHONS="$(or $(PYTHONS),$(PYTHON))" $(BIN)/pytest -q tests/test_install.py

test-gpu: .venv/has-test .venv/has-gpu
	$(BIN)/pytest -q tests/engines -k gpu

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
