"""The sketches' inputs with their exact results: streams, weighted vectors and sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Workspace
from algorace_problems.matrices import find_distinct

CHUNK_SIZE = 2**21
MAX_QUERIES = 200_000
MAX_PAIRS = 20_000
_CACHE_BLOCK_SIZE = 2**16


def iterate_chunks(length: int) -> Iterator[slice]:
    """Yield slices that bound the memory of a pass over a stream."""
    return (slice(start, min(start + CHUNK_SIZE, length)) for start in range(0, length, CHUNK_SIZE))


def sum_magnitudes(weights: NDArray[np.int64]) -> int:
    """Return the sum of absolute values, without overflow."""
    total = 0
    for start in range(0, len(weights), _CACHE_BLOCK_SIZE):
        magnitudes = np.abs(weights[start : start + _CACHE_BLOCK_SIZE]).view(np.uint64)
        if magnitudes.max() < 2**64 // _CACHE_BLOCK_SIZE:
            total += int(magnitudes.sum())
        else:
            total += (int((magnitudes >> 32).sum()) << 32) + int((magnitudes & 0xFFFFFFFF).sum())
    return total


def sum_by_key(
    keys: NDArray[Any], weights: NDArray[np.int64] | None
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the distinct keys in ascending order, and the total weight of each."""
    if weights is None:
        return np.unique(keys, return_counts=True)
    distinct, indices = np.unique(keys, return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, indices, weights)
    return distinct, totals


@dataclass(frozen=True)
class Stream:
    keys: NDArray[np.int64]
    """Any 64 bits: an id of 2**63 or more is held as its two's complement."""
    weights: NDArray[np.int64] | None
    queries: NDArray[np.int64]
    """Distinct keys of the stream, in order."""

    @classmethod
    def of(cls, keys: NDArray[np.int64], weights: NDArray[np.int64] | None = None) -> Self:
        """Query every distinct key, or an even sample of them if the stream is long or varied."""
        sampled_keys = find_distinct(keys[:: -(-len(keys) // CHUNK_SIZE)])
        return cls(keys, weights, sampled_keys[:: -(-len(sampled_keys) // MAX_QUERIES)].copy())

    @cached_property
    def total(self) -> int:
        """The sum of the weights' magnitudes, which no counter can exceed."""
        return len(self.keys) if self.weights is None else sum_magnitudes(self.weights)

    @cached_property
    def key_totals(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Every distinct key and its total weight. Unlike `counts`, this grows with the keys."""
        parts: list[tuple[NDArray[Any], NDArray[Any]]] = []
        for chunk in iterate_chunks(len(self.keys)):
            weights = None if self.weights is None else self.weights[chunk]
            parts.append(sum_by_key(self.keys[chunk], weights))
            # Merging only when the size has doubled keeps the total work near linear.
            has_doubled = sum(len(keys) for keys, _ in parts) > 2 * len(parts[0][0]) + CHUNK_SIZE
            if len(parts) > 1 and (has_doubled or chunk.stop == len(self.keys)):
                keys, totals = map(np.concatenate, zip(*parts, strict=True))
                parts = [sum_by_key(keys, totals)]
        return parts[0] if parts else sum_by_key(self.keys, None)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The exact total weight of each query."""
        counts = np.zeros(len(self.queries), np.int64)
        for chunk in iterate_chunks(len(self.keys)):
            keys, weights = self.keys[chunk], None if self.weights is None else self.weights[chunk]
            if weights is None:
                keys, weights = np.unique(keys, return_counts=True)
            indices = np.searchsorted(self.queries, keys).clip(max=len(counts) - 1)
            is_queried = self.queries[indices] == keys
            np.add.at(counts, indices[is_queried], weights[is_queried])
        return counts

    def shift_keys(self, rng: np.random.Generator, workspace: Workspace) -> Self:
        """Shift every key by one amount, and repeat one key in place of some others."""
        shift, extra = rng.integers(1, 2**20), self.queries[rng.integers(len(self.queries))]

        def shift_chunk(chunk: slice) -> NDArray[Any]:
            keys = np.array(self.keys[chunk])
            keys[::16] = extra
            return keys + shift

        keys = workspace.spool(map(shift_chunk, iterate_chunks(len(self.keys))), np.int64)
        return type(self)(keys, self.weights, np.sort(self.queries + shift))


@dataclass(frozen=True)
class Vectors:
    """Non-negative vectors over 64-bit keys."""

    keys: NDArray[np.uint64]
    weights: NDArray[np.float64]
    """A row for each vector. A repeated key counts with its largest weight."""
    pairs: NDArray[np.uint64]
    """Pairs of keys, of which the first has the greater or equal weight in the first vector."""

    @classmethod
    def of(cls, keys: NDArray[Any], weights: NDArray[np.float64]) -> Self:
        vectors = cls(keys.view(np.uint64), weights, np.empty((0, 2), np.uint64))
        distinct, max_weights = vectors.entries
        first = np.arange(0, len(distinct), max(2, -(-len(distinct) // MAX_PAIRS)))
        indices = np.column_stack([first, (first + 1) % len(distinct)])
        order = np.argsort(-max_weights[0][indices], axis=1, kind="stable")
        return replace(vectors, pairs=distinct[np.take_along_axis(indices, order, axis=1)])

    @cached_property
    def entries(self) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
        """The distinct keys in order, and their weights in each vector."""
        distinct, indices = np.unique(self.keys, return_inverse=True)
        max_weights = np.zeros((len(self.weights), len(distinct)))
        for row, weights in zip(max_weights, self.weights, strict=True):
            np.maximum.at(row, indices, weights)
        return distinct, max_weights

    def get_weights(self, keys: NDArray[np.uint64], vector: int = 0) -> NDArray[np.float64]:
        distinct, max_weights = self.entries
        indices = distinct.searchsorted(keys).clip(max=len(distinct) - 1)
        return np.where(distinct[indices] == keys, max_weights[vector][indices], 0.0)

    def shift_keys(self, rng: np.random.Generator) -> Self:
        shift = rng.integers(1, 2**20, dtype=np.uint64)
        return type(self)(self.keys + shift, self.weights * 1.25, self.pairs + shift)


@dataclass(frozen=True)
class Sets:
    matrix: Any
    """A CSR matrix of booleans. A set's members are its row's columns."""
    pairs: NDArray[np.int64]
    """The pairs of rows to compare."""

    @classmethod
    def of(cls, rows: NDArray[Any], members: NDArray[Any]) -> Self:
        """Compare each set with the next."""
        from scipy.sparse import csr_array

        index = np.int32 if members.max() < 2**31 - 1 else np.int64
        matrix = csr_array((np.ones(len(rows), bool), (rows.astype(index), members.astype(index))))
        count = matrix.shape[0]
        first = np.arange(0, count, -(-count // MAX_PAIRS))
        return cls(matrix, np.column_stack([first, (first + 1) % count]))

    @cached_property
    def jaccard(self) -> NDArray[np.float64]:
        """The exact similarity of each pair."""
        first, second = (self.matrix[rows] for rows in self.pairs.T)
        intersection_sizes = np.diff(first.multiply(second).indptr)
        union_sizes = np.diff(first.indptr) + np.diff(second.indptr) - intersection_sizes
        return np.where(union_sizes > 0, intersection_sizes / union_sizes.clip(min=1), 1.0)
