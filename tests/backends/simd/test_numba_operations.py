"""numba's vector operations, against NumPy."""

import numba
import numpy as np
import pytest

from algorace_backends.numba.simd import floats, integers, vectors
from algorace_backends.numba.simd.target import VECTOR_BYTES


@numba.njit
def apply_float_operations(values, factor, out):
    a, b = vectors.load(values, 1), vectors.load(values, 3)
    results = (
        floats.multiply_add(a, vectors.splat(factor), b) - a * b,
        floats.minimum(a, b) + floats.absolute(floats.maximum(a, b)),
        floats.relu_mask(a, b),
        floats.select_less(a, b, b, a + a),
        vectors.keep_first(a, 1) + vectors.keep_last(b, 1),
    )
    for row, result in enumerate(results):
        vectors.store(out, row * out.shape[1], result)
    return vectors.reduce_add(a), floats.reduce_min(a), vectors.less_than_mask(a, b)


@numba.njit
def apply_integer_operations(left, right, out):
    a, b = integers.load_i32(left, 0), integers.load_i32(right, 0)
    start = vectors.splat(np.int32(-7))
    results = (
        integers.dot_u8_i8(start, a, integers.center_u8(b)),
        integers.sum_u8(start, integers.minimum_u8(a, b)),
        integers.dot_i16(start, a, integers.even_u8(b) - integers.odd_u8(b)),
        integers.load_splat_i32(left, 4),
    )
    for row, result in enumerate(results):
        vectors.store(out, row * out.shape[1], result)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_operations(dtype):
    lanes = np.arange(VECTOR_BYTES // np.dtype(dtype).itemsize)
    values = np.random.default_rng(0).integers(-8, 9, 20).astype(dtype)
    a, b, out = values[1 + lanes], values[3 + lanes], np.empty((5, len(lanes)), dtype)
    assert apply_float_operations(values, dtype(3), out) == (a.sum(), a.min(), (a < b) @ 2**lanes)
    expected = [
        3 * a + b - a * b,
        np.minimum(a, b) + np.abs(np.maximum(a, b)),
        a * (b > 0),
        np.where(a < b, b, 2 * a),
        a * (lanes == 0) + b * (lanes == lanes[-1]),
    ]
    np.testing.assert_array_equal(out, expected)


def test_integer_operations():
    rng, out = np.random.default_rng(0), np.empty((4, VECTOR_BYTES // 4), np.int32)
    for _ in range(50):
        left, right = rng.choice(np.array([0, 1, 77, 127, 128, 255], np.uint8), (2, VECTOR_BYTES))
        apply_integer_operations(left, right, out)
        a, b = left.reshape(-1, 4).astype(int), right.reshape(-1, 4).astype(int)
        operand = (b[:, 0] - b[:, 1] + (b[:, 2] - b[:, 3] << 16)).astype(np.int32).view(np.int16)
        expected = [
            np.vecdot(a, b - 128) - 7,
            np.minimum(a, b).sum(axis=1) - 7,
            (left.view(np.int16) * operand.astype(int)).reshape(-1, 2).sum(axis=1) - 7,
            np.full(len(a), left.view(np.int32)[1]),
        ]
        np.testing.assert_array_equal(out, expected)


@numba.njit
def apply_partial_dots(codes, levels, out):
    sums, left = vectors.splat(np.int32(0)), integers.load_i32(codes, 0)
    for row in range(len(levels)):
        sums = integers.partial_dot_u8_i8(sums, left, integers.load_i32(levels[row], 0))
    vectors.store(out, 0, integers.add_partial_dots(vectors.splat(np.int32(-7)), sums))


def test_partial_dots_may_wrap_around_before_their_final_sum():
    rng, out = np.random.default_rng(0), np.empty(VECTOR_BYTES // 4, np.int32)
    for _ in range(50):
        codes, levels = rng.choice([0, 1, 77, 180], (2, VECTOR_BYTES)) - [[0], [90]]
        signed_levels = np.outer([1] * 5 + [-1] * 4, levels).astype(np.int8)
        apply_partial_dots(codes.astype(np.uint8), signed_levels, out)
        np.testing.assert_array_equal(out, (codes * levels).reshape(-1, 4).sum(axis=1) - 7)
