"""Locality-sensitive hashing. The problem's `families` module defines the keys and the search."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.index import (
    Distances,
    Ids,
    Index,
    Neighbours,
    SpaceKernels,
    as_search,
)
from algorace_backends.drivers.arrays import aligned_zeros, round_up
from algorace_backends.drivers.sketch.minhash import Kernels as MinHashKernels
from algorace_backends.drivers.sparse import validate_sparse
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.ann_index.families import Family, draw_family
from algorace_problems.ann_index.params import LshParams
from algorace_problems.ann_index.validation import as_sets
from algorace_problems.sketch.params import MinHashParams

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

CHUNK_VALUES = 2**16
BATCH_QUERIES = 1024
GRAIN_ROWS = 500
GRAIN_QUERIES = 32
GRAIN_PAIRS = 200_000
PLANE_GROUP = 16
MAX_CELL = 2.0**62


class Tables(NamedTuple):
    keys: Words
    """A sorted row for each table."""
    members: NDArray[np.int32]
    """The point that has each of those keys."""
    max_candidates: int
    """The maximum number of candidates for a query."""
    widen: bool


class Sets(NamedTuple):
    """Set i is `items[starts[i]:starts[i + 1]]`, in ascending order."""

    starts: Integers
    items: Integers


class Kernels(SpaceKernels, Protocol):
    """The first two write the hash values of as many vectors from `start` on as `out` has rows."""

    minhash: MinHashKernels

    def compare(
        self, vectors: Any, start: int, coordinates: Integers, thresholds: Floats, out: Integers
    ) -> None: ...

    def project(
        self, vectors: Any, start: int, planes: Floats, offsets: Floats, signs: bool, out: Integers
    ) -> None:
        """`planes` has a column for each function, padded to a multiple of `PLANE_GROUP`."""

    def fold(self, values: Words, words: Words, stops: Integers, keys: Words) -> None:
        """Turn each row of hash values into a key for each table."""

    def search(
        self, tables: Tables, keys: Words, points: Any, queries: Any, ids: Ids, distances: Distances
    ) -> None:
        """Write each query's nearest candidates, nearest first."""

    def search_sets(
        self, tables: Tables, keys: Words, points: Sets, queries: Sets, ids: Ids, out: Distances
    ) -> None:
        """The same, by Jaccard distance."""


class _Hashing:
    def __init__(self, kernels: Kernels, family: Family) -> None:
        self.kernels, self.family = kernels, family

    def _compute_keys(self, part: slice, hash_rows: Callable[[int, int], Words]) -> Words:
        """Work in chunks, so that the hash values stay in the cache."""
        family = self.family
        keys = np.empty((part.stop - part.start, family.tables), np.uint64)
        chunk = max(4, CHUNK_VALUES // family.functions)
        for done in range(0, len(keys), chunk):
            block = keys[done : done + chunk]
            values = hash_rows(part.start + done, len(block))
            self.kernels.fold(values, family.words, family.stops, block)
        return keys


class _VectorHashing(_Hashing):
    def __init__(self, kernels: Kernels, family: Family, rows: Any, params: LshParams) -> None:
        super().__init__(kernels, family)
        self._metric = params.metric
        self._space = kernels.make_space(rows, params)
        shape = len(family.planes), round_up(family.functions, PLANE_GROUP)
        self._planes = aligned_zeros(shape, np.float64)
        self._planes[:, : family.planes.shape[1]] = family.planes

    def _compute_vector_keys(self, vectors: Any, part: slice) -> Words:
        family = self.family

        def hash_rows(start: int, count: int) -> Words:
            out = np.empty((count, family.functions), np.int64)
            if self._metric == "l1":
                self.kernels.compare(vectors, start, family.coordinates, family.offsets, out)
            else:
                signs = self._metric == "cosine"
                self.kernels.project(vectors, start, self._planes, family.offsets, signs, out)
            return out.view(np.uint64)

        return self._compute_keys(part, hash_rows)

    def compute_point_keys(self, part: slice) -> Words:
        return self._compute_vector_keys(self._space.points, part)

    def search(self, tables: Tables, queries: Any, ids: Ids, distances: Distances) -> None:
        converted = self._space.convert_queries(queries)
        keys = self._compute_vector_keys(converted, slice(0, len(queries)))
        self.kernels.search(tables, keys, self._space.points, converted, ids, distances)


def _flatten_sets(sets: Any) -> Sets:
    return Sets(sets.indptr.astype(np.int64), sets.indices.astype(np.int64))


class _SetHashing(_Hashing):
    def __init__(self, kernels: Kernels, family: Family, rows: Any, params: LshParams) -> None:
        super().__init__(kernels, family)
        minhash = MinHashParams(seed=params.seed, permutations=family.functions)
        self._salt, self._coefficients = np.uint64(minhash.salt), minhash.coefficients
        self._points = _flatten_sets(rows)

    def _compute_set_keys(self, sets: Sets, part: slice) -> Words:
        def hash_rows(start: int, count: int) -> Words:
            out = np.empty((count, self.family.functions), np.uint32)
            starts = sets.starts[start : start + count + 1]
            self.kernels.minhash.compute_signatures(
                starts, sets.items, self._salt, self._coefficients, out
            )
            return out.astype(np.uint64)

        return self._compute_keys(part, hash_rows)

    def compute_point_keys(self, part: slice) -> Words:
        return self._compute_set_keys(self._points, part)

    def search(self, tables: Tables, queries: Any, ids: Ids, distances: Distances) -> None:
        converted = _flatten_sets(queries)
        keys = self._compute_set_keys(converted, slice(0, len(ids)))
        self.kernels.search_sets(tables, keys, self._points, converted, ids, distances)


class Lsh(Index):
    """After `build`, `family` has the `tables` and `bits` in use."""

    params: LshParams
    _batch = BATCH_QUERIES

    def __init__(self, kernels: Kernels, params: LshParams) -> None:
        super().__init__(params)
        self._kernels = kernels

    def _convert(self, values: Any, name: str, width: int | None) -> Any:
        if self.params.metric == "jaccard":
            validate_sparse(values, name)
            return as_sets(values, name, width)
        return super()._convert(values, name, width)

    def build(self, points: Any) -> None:
        rows, params = self._validate_points(points), self.params
        count = rows.shape[0]
        self.family = family = draw_family(params, rows)
        kind = _SetHashing if params.metric == "jaccard" else _VectorHashing
        hashing = kind(self._kernels, family, rows, params)
        parts = split_range(count, params.threads, GRAIN_ROWS)
        keys = np.concatenate(run_parallel(hashing.compute_point_keys, parts)).T.copy()
        members = np.empty(keys.shape, np.int32)
        max_candidates = min(count, family.max_candidates or count)

        def sort(part: slice) -> None:
            for table in range(part.start, part.stop):
                # The order within a bucket matters only when a query may stop part of the way.
                members[table] = np.argsort(keys[table], stable=max_candidates < count)
                keys[table] = keys[table, members[table]]

        run_parallel(sort, split_range(family.tables, len(parts), 1))
        tables = Tables(keys, members, max_candidates, params.always_answers)

        def search(queries: Any, ids: Ids, distances: Distances, _effort: int) -> None:
            hashing.search(tables, queries, ids, distances)

        self._search = as_search(search, params.metric)
        self._count, self._width = rows.shape

    def query(self, queries: Any, k: int | None = None) -> Neighbours:
        rows, k = self._validate_queries(queries, k)
        if self.params.metric == "jaccard" and isinstance(rows, np.ndarray):
            rows = as_sets(rows, "queries")
        return self._search_batch(rows, k, max(GRAIN_QUERIES, GRAIN_PAIRS // self._count))
