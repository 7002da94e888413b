"""Correct floating-point methods must agree, and planted errors must not, at default settings."""

# The tables read best with one pair on a line.
# ruff: noqa: E501

import math
import re

import numpy as np
import pytest
from scipy import linalg, signal, special

from algorace.problem import Example
from algorace.validation.differential import DifferentialTest
from algorace_worker.arguments import Arguments

f2, f4, f8 = np.float16, np.float32, np.float64


def make_vector(rng):
    return (rng.random(1000),)


def make_centered(rng):
    values = rng.normal(size=1000)
    return (values - values.mean(),)


def make_signals(rng):
    return rng.normal(size=512), rng.normal(size=64)


def make_decaying_signals(rng):
    return np.exp(-np.linspace(0, 60, 512)) * rng.random(512), np.exp(-np.linspace(0, 9, 64))


def make_matrices(rng):
    return tuple(rng.normal(size=(3, 40, 40)))


def make_system(rng):
    matrix = rng.normal(size=(30, 30))
    return matrix @ matrix.T + np.eye(30), rng.normal(size=30)


def make_hilbert_system(rng):
    return linalg.hilbert(7), rng.random(7)


def make_exponents(rng):
    return (rng.uniform(0, 80, 200),)


def make_logits(rng):
    return (rng.normal(size=200) * 2,)


def make_counts(rng):
    return rng.integers(2, size=300) * rng.integers(1000, size=300), rng.integers(2, size=3)


def sum_in_order(values):
    return np.cumsum(values)[-1]


def compute_softmax(values):
    return np.exp(values) / np.exp(values).sum()


def compute_dft(values):
    indexes = np.arange(len(values))
    angles = np.outer(indexes, indexes) % len(values) / len(values)
    return np.exp(-2j * np.pi * angles) @ values


def solve_by_cholesky(matrix, vector):
    return linalg.cho_solve(linalg.cho_factor(matrix), vector)


def change_entry(values, index, factor):
    values = values.copy()
    values.flat[index] *= factor
    return values


# name: (make_args, reference, candidate, dtypes)
CORRECT = {
    "sum order": (make_vector, np.sum, lambda x: np.sum(x[::-1].reshape(10, -1), axis=0).sum(), (f2, f4, f8)),
    "cancelling sum": (make_centered, sum_in_order, np.sum, (f4, f8)),
    "cancelling sum, exact reference": (make_centered, lambda x: math.fsum(x.tolist()), sum_in_order, (f4, f8)),
    "cancelling mean": (make_centered, np.mean, lambda x: (x / len(x)).sum(), (f4, f8)),
    "prefix sums": (make_centered, np.cumsum, lambda x: x.sum() - np.cumsum(x[::-1])[::-1] + x, (f4, f8)),
    "variance": (make_vector, np.var, lambda x: np.mean(x * x) - np.mean(x) ** 2, (f4, f8)),
    "reciprocal": (make_vector, lambda x: x / 3, lambda x: x * (1 / 3), (f2, f4, f8)),
    "product order": (make_vector, lambda x: np.prod(x[:9] + 0.5), lambda x: np.prod(x[8::-1] + 0.5), (f2, f4, f8)),
    "matrix association": (make_matrices, lambda a, b, c: a @ b @ c, lambda a, b, c: a @ (b @ c), (f2, f4, f8)),
    "einsum": (make_matrices, lambda a, b, c: a @ b, lambda a, b, c: np.einsum("ij,jk", a, b), (f4, f8)),
    "FFT": (make_signals, lambda x, _: np.fft.fft(x), lambda x, _: compute_dft(x), (f4, f8)),
    "FFT round trip": (make_decaying_signals, lambda x, _: x, lambda x, _: np.fft.irfft(np.fft.rfft(x)), (f4, f8)),
    "convolution": (make_signals, np.convolve, signal.fftconvolve, (f4, f8)),
    "decaying convolution": (make_decaying_signals, np.convolve, signal.fftconvolve, (f4, f8)),
    "FFT as the reference": (make_decaying_signals, signal.fftconvolve, np.convolve, (f4, f8)),
    "integer convolution": (make_counts, lambda x, y: np.convolve(x, y + 1) * 1.0, lambda x, y: signal.fftconvolve(x * 1.0, y + 1.0), (np.int64,)),
    "softmax": (make_logits, special.softmax, compute_softmax, (f2, f4, f8)),
    "log-sum-exp": (make_logits, special.logsumexp, lambda x: np.log(np.exp(x).sum()), (f4, f8)),
    "solver": (make_system, np.linalg.solve, solve_by_cholesky, (f4, f8)),
    "inverse": (make_system, np.linalg.solve, lambda a, b: np.linalg.inv(a) @ b, (f4, f8)),
    "ill-conditioned solver": (make_hilbert_system, np.linalg.solve, solve_by_cholesky, (f8,)),
    "residual": (make_system, lambda a, b: a @ np.linalg.solve(a, b) - b, lambda a, b: a @ solve_by_cholesky(a, b) - b, (f4, f8)),
}  # fmt: skip
INCORRECT = {
    "small entries replaced": (make_exponents, np.exp, lambda x: np.where(x < 70, -1, np.exp(x)), (f4, f8)),
    "far smaller entries zeroed": (make_exponents, np.exp, lambda x: np.where(x < 30, 0, np.exp(x)), (f4, f8)),
    "small entries of integers": (make_exponents, np.exp, lambda x: np.where(x < 30, 0, np.exp(x)), (np.int64,)),
    "smallest entry doubled": (make_exponents, np.exp, lambda x: change_entry(np.exp(x), x.argmin(), 2), (f4, f8)),
    "dropped term": (make_vector, np.sum, lambda x: x[1:].sum(), (f4, f8)),
    "dropped tenth": (make_vector, np.sum, lambda x: x[100:].sum(), (f2,)),
    "dropped term of a cancelling sum": (make_centered, np.sum, lambda x: x[1:].sum(), (f4, f8)),
    "biased variance": (make_vector, np.var, lambda x: np.var(x, ddof=1), (f4, f8)),
    "three percent": (make_vector, lambda x: x / 3, lambda x: x * 0.343, (f2, f4, f8)),
    "float32 inside": (make_vector, np.sqrt, lambda x: np.sqrt(x.astype(f4)), (f8,)),
    "float16 inside": (make_vector, np.sqrt, lambda x: np.sqrt(x.astype(f2)), (f4, f8)),
    "transposed factor": (make_matrices, lambda a, b, c: a @ b, lambda a, b, c: a @ b.T, (f2, f4, f8)),
    "one product entry": (make_matrices, lambda a, b, c: a @ b, lambda a, b, c: change_entry(a @ b, 7, 1.01), (f4, f8)),
    "conjugated FFT": (make_signals, lambda x, _: np.fft.fft(x), lambda x, _: np.fft.fft(x).conj(), (f4, f8)),
    "correlation": (make_signals, np.convolve, lambda x, y: np.correlate(x, y, "full"), (f4, f8)),
    "truncated tail": (make_decaying_signals, np.convolve, lambda x, y: np.convolve(x * (np.arange(512) < 400), y), (f4, f8)),
    "clipped softmax": (make_logits, special.softmax, lambda x: np.maximum(special.softmax(x), 1e-4), (f2, f4, f8)),
    "regularized solver": (make_system, np.linalg.solve, lambda a, b: np.linalg.solve(a + np.eye(30, dtype=a.dtype) / 10, b), (f4, f8)),
    "early stop": (make_hilbert_system, np.linalg.solve, lambda a, b: np.linalg.lstsq(a, b, 1e-7)[0], (f8,)),
    "rounding at a tie": (lambda rng: (rng.integers(99, size=99) + 0.5,), np.floor, np.ceil, (f4, f8)),
    "threshold at a tie": (lambda rng: (rng.choice([0.1, 0.7], 99),), lambda x: (x > x.dtype.type(0.1)) * 1.0, lambda x: (x >= x.dtype.type(0.1)) * 1.0, (f4, f8)),
    "random output": (make_vector, np.sqrt, lambda x: np.random.default_rng().random(len(x)), (f8,)),
}  # fmt: skip


def list_cases(pairs):
    return [
        pytest.param(*pair[:3], dtype, id=f"{name}, {dtype.__name__}")
        for name, pair in pairs.items()
        for dtype in pair[3]
    ]


def check_pair(directory, make_args, reference, candidate, dtype, seed=0, **params):
    values = tuple(array.astype(dtype) for array in make_args(np.random.default_rng(seed)))
    test = DifferentialTest("function", "call", lambda _: candidate, lambda _: reference, directory)
    return test.run_example(Example(Arguments(values, {}), params))


@pytest.mark.parametrize(("make_args", "reference", "candidate", "dtype"), list_cases(CORRECT))
def test_correct_methods_agree(tmp_path, make_args, reference, candidate, dtype):
    for seed in range(3):
        standing = check_pair(tmp_path, make_args, reference, candidate, dtype, seed)
        assert standing.status == "ok", standing.message


@pytest.mark.parametrize(("make_args", "reference", "candidate", "dtype"), list_cases(INCORRECT))
def test_incorrect_methods_disagree(tmp_path, make_args, reference, candidate, dtype):
    for seed in range(3):
        standing = check_pair(tmp_path, make_args, reference, candidate, dtype, seed)
        assert standing.status == "disagrees", (seed, standing.message)


def test_mismatch_reports_required_tolerance(tmp_path):
    pair = make_vector, np.sqrt, lambda x: np.sqrt(x) + 1e-3 * (np.arange(len(x)) < 7), f8
    message = check_pair(tmp_path, *pair).message
    assert "7 of 1,000 entries differ, by up to 0.001" in message
    tolerance = float(re.search(r"`tolerance: (.*)`", message)[1])
    assert check_pair(tmp_path, *pair, tolerance=tolerance).status == "ok"
    assert check_pair(tmp_path, *pair, tolerance=0.8 * tolerance).status == "disagrees"


def test_explicit_tolerance_is_relative_to_max_magnitude(tmp_path):
    pair = INCORRECT["small entries replaced"][:3]
    assert check_pair(tmp_path, *pair, f4, tolerance=1e-4).agreement == "close"
