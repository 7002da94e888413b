"""Products of padded matrices, in tiles whose sums stay in registers."""

from typing import Any

import numpy as np

from algorace_backends.drivers.sgd_model.layers import TILE
from algorace_backends.numba.jit import helper
from algorace_backends.numba.simd.floats import multiply_add
from algorace_backends.numba.simd.target import LANES_F64, TILE_VECTORS
from algorace_backends.numba.simd.vectors import load, splat, store

U: Any = np.uint64
CHUNK = 104
# These are typed, since numba compiles a helper again for each literal that it is given.
ZERO: Any = np.int64(0)
ONE = np.int64(1)
SET, ADD = np.False_, np.True_


@helper(forceinline=True)
def _load_tile(out: Any, position: int, b: Any, bias: int, add: Any) -> Any:
    """The sums of one column of vectors, a vector for each of `TILE` rows."""
    if not add:
        vector = load(b, bias)
        return vector, vector, vector, vector
    down = out.shape[1]
    upper = load(out, position), load(out, position + down)
    return upper[0], upper[1], load(out, position + 2 * down), load(out, position + 3 * down)


@helper(forceinline=True)
def _grow(sums: Any, a: Any, at: int, across: int, vector: Any) -> Any:
    return (
        multiply_add(splat(a.flat[U(at)]), vector, sums[0]),
        multiply_add(splat(a.flat[U(at + across)]), vector, sums[1]),
        multiply_add(splat(a.flat[U(at + 2 * across)]), vector, sums[2]),
        multiply_add(splat(a.flat[U(at + 3 * across)]), vector, sums[3]),
    )


@helper(forceinline=True)
def _store_tile(out: Any, position: int, sums: Any) -> None:
    down = out.shape[1]
    store(out, position, sums[0])
    store(out, position + down, sums[1])
    store(out, position + 2 * down, sums[2])
    store(out, position + 3 * down, sums[3])


@helper()
def _multiply_matrices(out: Any, span: Any, a: Any, walk: Any, b: Any, row: Any, add: Any) -> None:
    """Row r of a span of `out` sums a.flat[start + r * across + k * along] * b[row + k].

    It adds to what is there, or else to the bias.
    """
    (to, height), (start, across, along, depth) = span, walk
    width, left, r = b.shape[1] if height else 0, 0, 0
    # In nested loops, LLVM would keep some twenty addresses up to date on the stack.
    while left < width:
        wide = TILE_VECTORS == 4 and left + 4 * LANES_F64 <= width
        position, at = to + r * out.shape[1] + left, start + r * across
        source, bias = row * width + left, depth * width + left
        # LLVM would unroll a counted loop, whose setting up then costs more than a short tile.
        s, stop = _load_tile(out, position, b, bias, add), source + depth * width
        if wide:
            t = _load_tile(out, position + LANES_F64, b, bias + LANES_F64, add)
            u = _load_tile(out, position + 2 * LANES_F64, b, bias + 2 * LANES_F64, add)
            v = _load_tile(out, position + 3 * LANES_F64, b, bias + 3 * LANES_F64, add)
            while source != stop:
                s = _grow(s, a, at, across, load(b, source))
                t = _grow(t, a, at, across, load(b, source + LANES_F64))
                u = _grow(u, a, at, across, load(b, source + 2 * LANES_F64))
                v = _grow(v, a, at, across, load(b, source + 3 * LANES_F64))
                source, at = source + width, at + along
            _store_tile(out, position + LANES_F64, t)
            _store_tile(out, position + 2 * LANES_F64, u)
            _store_tile(out, position + 3 * LANES_F64, v)
        elif left + 2 * LANES_F64 <= width:
            t = _load_tile(out, position + LANES_F64, b, bias + LANES_F64, add)
            while source != stop:
                s = _grow(s, a, at, across, load(b, source))
                t = _grow(t, a, at, across, load(b, source + LANES_F64))
                source, at = source + width, at + along
            _store_tile(out, position + LANES_F64, t)
        else:
            while source != stop:
                s = _grow(s, a, at, across, load(b, source))
                source, at = source + width, at + along
        _store_tile(out, position, s)
        more = r + TILE < height
        r, left = (r + TILE) * more, left + (4 if wide else 2) * LANES_F64 * (not more)


@helper(forceinline=True)
def apply(out: Any, to: int, layer_input: Any, at: int, height: int, layer: Any, add: Any) -> None:
    """`height` rows of each, which start at the offsets `to` and `at`."""
    walk = at, layer_input.shape[1], ONE, len(layer) - 1
    _multiply_matrices(out, (to, height), layer_input, walk, layer, ZERO, add)


@helper()
def gather(
    gradient: Any, layer_input: Any, start: int, slopes: Any, rows: int, biased: bool
) -> None:
    """Add given.T @ slopes to a layer's gradient, in chunks that stay in the L1 cache."""
    along, width, bias = layer_input.shape[1], slopes.shape[1], len(gradient) - 1
    for at in range(0, rows, CHUNK):
        depth = min(CHUNK, rows - at)
        walk = start + at * along, ONE, along, depth
        _multiply_matrices(gradient, (ZERO, bias), layer_input, walk, slopes, at, ADD)
        for k in range(0, width if biased else 0, LANES_F64):
            sums = load(gradient, bias * width + k)
            for r in range(at, at + depth, 2):
                sums += load(slopes, r * width + k) + load(slopes, (r + 1) * width + k)
            store(gradient, bias * width + k, sums)
