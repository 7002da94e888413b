PYTHON ?= python3
BIN := .venv/bin
SOURCES := harness plugins backends reports
KERNELS := $(shell find backends -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
INSTALL := $(BIN)/uv pip install --python $(BIN)/python
# Without bytecode, every worker would compile its imports again.
WRITE_BYTECODE := PYTHONDONTWRITEBYTECODE=
BUILD_KERNELS := $(WRITE_BYTECODE) $(BIN)/python setup.py --quiet build_ext

.PHONY: setup demo test lint clean

setup: .venv/installed
	@$(BIN)/python -m compileall -q -j0 $(SOURCES)

demo: setup
	$(WRITE_BYTECODE) $(BIN)/algorace run quick

test: setup .venv/test-dependencies .venv/narrower-kernels
	$(BIN)/python -m pytest -m 'not alone' --numprocesses auto --maxprocesses 4 --dist loadfile
	$(BIN)/python -m pytest -m alone tests/harness

lint: setup .venv/test-dependencies
	$(INSTALL) --quiet ruff import-linter types-psutil
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: all-targets test-clang test-aarch64

# Compiles what a wheel has, including the targets that this processor cannot run.
all-targets: setup
	$(BUILD_KERNELS) --build-lib build/in-place

# A separate copy of the packages, so that the installed extensions stay as they are.
test-clang: setup .venv/test-dependencies
	CC=clang $(BIN)/python setup.py --quiet build --build-base build/clang --build-lib build/clang/lib
	CC=clang PYTHONPATH=$(CURDIR)/build/clang/lib $(BIN)/python -m pytest tests/backends -k cython

# Compiles every kernel for Arm, against the host's Python headers, and runs the SIMD operations.
AARCH64_CC ?= aarch64-linux-gnu-gcc
test-aarch64: setup
	CC=$(AARCH64_CC) LDSHARED='$(AARCH64_CC) -shared' _PYTHON_HOST_PLATFORM=linux-aarch64 \
		$(BIN)/python setup.py --quiet build_ext --build-lib build/aarch64/lib --build-temp build/aarch64/temp
	$(AARCH64_CC) -O3 -Wall -static -fopenmp-simd -DVECTOR_BYTES=16 -Ibackends/algorace_backends/cython \
		tests/backends/simd/operations.c -o build/aarch64/operations
	qemu-aarch64 build/aarch64/operations

clean:
	rm -rf .venv build dist *.egg-info
	find backends -name '*.so' -delete

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/dependencies: pyproject.toml | $(BIN)/uv
	$(INSTALL) --requirements pyproject.toml
	@touch $@

.venv/test-dependencies: .venv/dependencies
	$(INSTALL) --requirements pyproject.toml --extra test
	@# Some libraries ship files that are not valid Python.
	$(BIN)/python -m compileall -qq -j0 -x /tests/ .venv/lib || true
	@touch $@

# The install would build the kernels too, but installers hide a build's progress.
.venv/installed: .venv/dependencies setup.py $(KERNELS)
	$(BUILD_KERNELS) --inplace
	$(INSTALL) --no-deps --no-build-isolation --editable .
	@# Importing compiles what a run needs, which is a small part of the libraries' source.
	$(WRITE_BYTECODE) $(BIN)/python -c 'import numba; numba.njit(lambda: 0)()' & \
	$(WRITE_BYTECODE) $(BIN)/python -c 'import algorace.cli, algorace.api, scipy.sparse, seaborn' && wait $$!
	@touch $@

.venv/narrower-kernels: .venv/installed
	ALGORACE_VECTOR_BYTES=32 $(BUILD_KERNELS) --inplace
	ALGORACE_VECTOR_BYTES=16 $(BUILD_KERNELS) --inplace
	@touch $@
