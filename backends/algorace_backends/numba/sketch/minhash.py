"""MinHash. Vectors run along the signature of a small set, and the members of a large one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.sketch.minhash import Hashes, Indices
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.sketch.hashing import mix

GROUP = 8
LANES = 16
EMPTY = np.uint32(2**32 - 1)
DENSIFIED_FLAG = np.uint32(2**31)
HALF = np.uint64(32)


@helper()
def _fill_all(signature: Hashes, a: Hashes, b: Hashes, values: Hashes, count: int) -> None:
    # A repeated member changes no minimum, so it can fill the last group.
    for i in range(GROUP):
        values[np.uint64(count + i)] = values[0]
    for i in range(0, count, GROUP):
        v = values[i : i + GROUP]
        group = (v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7])
        for j in range(len(signature)):
            smallest = EMPTY
            for value in group:
                smallest = min(smallest, np.uint32(a[j] * value + b[j]))
            signature[j] = min(signature[j], np.uint32(smallest >> 1 | DENSIFIED_FLAG))


@helper()
def _fill_empty_bins(
    signature: Hashes, a: Hashes, b: Hashes, values: Hashes, count: int, empty_bins: Hashes
) -> None:
    """`empty_bins` is a buffer for the bins that no member hashes to."""
    positions, bin_a, bin_b, filled = empty_bins[0], empty_bins[1], empty_bins[2], empty_bins[3]
    found = 0
    for j in range(len(signature)):
        positions[np.uint64(found)] = j
        found += signature[j] == EMPTY
    for slot in range(found):
        bin_a[slot], bin_b[slot], filled[slot] = a[positions[slot]], b[positions[slot]], EMPTY
    if found >= LANES:
        _fill_all(filled[: (found + LANES - 1) & -LANES], bin_a, bin_b, values, count)
    else:
        for slot in range(found):
            smallest = EMPTY
            for i in range(count):
                smallest = min(smallest, np.uint32(bin_a[slot] * values[i] + bin_b[slot]))
            filled[slot] = smallest >> 1 | DENSIFIED_FLAG
    for slot in range(found):
        signature[positions[slot]] = filled[slot]


@kernel()
def compute_signatures(
    starts: Indices, members: NDArray[Any], salt: np.uint64, hashes: Hashes, out: Hashes
) -> None:
    largest, length = 0, out.shape[1]
    for row in range(len(out)):
        largest = max(largest, starts[row + 1] - starts[row])
    values, positions = np.empty(largest + GROUP, np.uint32), np.empty(largest, np.uint32)
    empty_bins = np.zeros((4, length + LANES), np.uint32)
    a, b, scale = hashes[0], hashes[1], np.uint64(np.uint32(length))
    for row in range(len(out)):
        signature, start, count = out[row], starts[row], starts[row + 1] - starts[row]
        for i in range(count):
            word = mix(np.uint64(members[np.uint64(start + i)]), salt)
            values[i], positions[i] = word >> HALF, np.uint32(word) * scale >> HALF
        for j in range(length):
            signature[j] = EMPTY
        if 3 * count < 2 * length:
            _fill_all(signature, a, b, values, count)
        for i in range(count):
            signature[positions[i]] = min(signature[positions[i]], np.uint32(values[i] >> 1))
        if 3 * count >= 2 * length:
            _fill_empty_bins(signature, a, b, values, count, empty_bins)


@kernel()
def compute_agreement(signatures: Hashes, pairs: Indices, out: NDArray[np.float64]) -> None:
    for pair in range(len(pairs)):
        first, second = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        equal = np.uint32(0)
        for j in range(signatures.shape[1]):
            equal = np.uint32(equal + np.uint32(signatures[first, j] == signatures[second, j]))
        out[pair] = equal / signatures.shape[1]
