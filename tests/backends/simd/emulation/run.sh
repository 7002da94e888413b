#!/bin/sh
# Usage, from the repository's root: run.sh avx512|avx512vnni PYTEST_ARGUMENTS...
# Runs tests with both compilers' AVX-512 paths, on any x86-64 processor. Requires SIMDe's headers.
set -eu
export TARGET="$1"
shift
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-.venv/bin/python}
output=$PWD/build/emulated-$TARGET
flags="-O1 -Wno-psabi -I$here -include immintrin.h"
if [ "$TARGET" = avx512vnni ]; then flags="$flags -DEMULATE_VNNI"; fi
ALGORACE_EMULATION_FLAGS=$flags "$python" setup.py --quiet build --build-base "$output" --build-lib "$output/lib"
PYTHONPATH=$output/lib:$here NUMBA_CACHE_DIR=$output/numba "$python" -m pytest -p emulate_numba "$@"
