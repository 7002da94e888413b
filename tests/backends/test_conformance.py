"""The built-in backends pass the conformance checks that third-party backends use."""

from algorace.testing import conformance

test_python = conformance("python")
test_cython = conformance("cython")
test_numba = conformance("numba")
