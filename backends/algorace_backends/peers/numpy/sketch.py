"""Sketches in vectorised NumPy, with our hash functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.inputs import as_keys, as_sets
from algorace_backends.peers.signatures import compute_agreement
from algorace_problems.sketch.dataset import sum_by_key
from algorace_problems.sketch.hashing import mix
from algorace_problems.sketch.params import CountMinParams, MinHashParams, SimpleCountParams

BLOCK = 2**15
"""Keeps the temporaries in cache, which doubles the speed on long streams."""


class CountMin:
    def __init__(self, params: CountMinParams) -> None:
        self.params = params
        self.table = np.zeros((params.depth, params.width), np.int64)

    def _hash_columns(self, keys: NDArray[np.uint64]) -> Iterator[NDArray[np.int64]]:
        params = self.params
        if params.hash_params and (prime := params.prime):
            reduced = keys % prime
            for a, b in params.hash_params[: params.depth]:
                yield (((a % prime) * reduced + b % prime) % prime % params.width).view(np.int64)
            return
        high, low = keys >> 32, keys & 0xFFFFFFFF
        for a, b, c in params.coefficients:
            yield ((((high + a) * (low + b) + c) >> 32) * params.width >> 32).view(np.int64)

    def update(self, keys: ArrayLike, weights: NDArray[Any] | None = None) -> None:
        words, width = as_keys(keys), self.params.width
        step = max(BLOCK, width)
        for start in range(0, len(words), step):
            part = slice(start, start + step)
            for row, columns in zip(self.table, self._hash_columns(words[part]), strict=True):
                if weights is None:
                    row += np.bincount(columns, minlength=width)
                else:
                    # bincount would add the weights as floats.
                    np.add.at(row, columns, weights[part])

    def _get_counters(self, keys: ArrayLike) -> list[NDArray[np.int64]]:
        rows = zip(self.table, self._hash_columns(as_keys(keys)), strict=True)
        return [row[columns] for row, columns in rows]

    def query(self, keys: ArrayLike) -> NDArray[Any]:
        return np.minimum.reduce(self._get_counters(keys))


class CountMedian(CountMin):
    def query(self, keys: ArrayLike) -> NDArray[Any]:
        # Sorting short rows is faster than np.median, and keeps integers exact.
        ordered = np.sort(np.column_stack(self._get_counters(keys)), axis=1)
        half, odd = divmod(self.params.depth, 2)
        return ordered[:, half] if odd else ordered[:, half - 1] / 2 + ordered[:, half] / 2


class SimpleCount:
    """Sums each distinct key's weights first, and multiplies by the signs through BLAS."""

    def __init__(self, params: SimpleCountParams) -> None:
        self.params = params
        self.accumulators = np.zeros(params.k, np.int64)

    def _compute_sign_bits(
        self, keys: NDArray[np.uint64]
    ) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
        step = max(1, 4 * BLOCK // self.params.k)
        for start in range(0, len(keys), step):
            part = slice(start, start + step)
            words = mix(keys[part, None] ^ self.params.salts, 0).view(np.uint8)
            yield part, np.unpackbits(words, axis=1, count=self.params.k, bitorder="little")

    def update(self, keys: ArrayLike, weights: NDArray[Any] | None = None) -> None:
        distinct, totals = sum_by_key(as_keys(keys), weights)
        amounts = _choose_product_dtype(totals)
        negative = sum(amounts[part] @ bits for part, bits in self._compute_sign_bits(distinct))
        self.accumulators += totals.sum() - 2 * np.asarray(negative, np.int64)

    def query(self, keys: ArrayLike) -> NDArray[np.float64]:
        words, sums = as_keys(keys), _choose_product_dtype(self.accumulators)
        negative = np.empty(len(words), np.int64)
        for part, bits in self._compute_sign_bits(words):
            negative[part] = bits @ sums
        return (self.accumulators.sum() - 2 * negative) / self.params.k


def _choose_product_dtype(values: NDArray[np.int64]) -> NDArray[Any]:
    """The fastest type in which any sum of these is exact."""
    total = np.abs(values).sum()
    return values.astype(np.float32 if total < 2**24 else np.float64 if total < 2**53 else np.int64)


class MinHash:
    def __init__(self, params: MinHashParams) -> None:
        self.params = params

    def update(self, sets: Any) -> None:
        starts, members = as_sets(sets)
        a, b = self.params.coefficients[:, :, None]
        words = mix(members.astype(np.uint64), self.params.salt)
        values = (words >> 32).astype(np.uint32)
        self.signatures = np.full((len(starts) - 1, len(a)), 2**32 - 1, np.uint32)
        filled = np.flatnonzero(np.diff(starts))
        # Blocks of whole sets, each with a few thousand members.
        blocks = starts[filled] // max(1, 16 * BLOCK // len(a))
        for rows in np.split(filled, np.flatnonzero(np.diff(blocks)) + 1) if len(filled) else ():
            hashes = a * values[starts[rows[0]] : starts[rows[-1] + 1]]
            hashes += b
            bounds = starts[rows] - starts[rows[0]]
            self.signatures[rows] = np.minimum.reduceat(hashes, bounds, axis=1).T >> 1 | 2**31
        offsets = np.repeat(np.arange(len(starts) - 1) * len(a), np.diff(starts))
        offsets += ((words & 0xFFFFFFFF) * len(a) >> 32).view(np.int64)
        np.minimum.at(self.signatures.reshape(-1), offsets, values >> 1)

    def query(self, pairs: ArrayLike) -> NDArray[np.float64]:
        return compute_agreement(self.signatures, pairs)
