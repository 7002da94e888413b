"""Hashing, and ranking the points that share a bucket with a query."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import QuantizedVectors
from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.drivers.ann_index.lsh import (
    MAX_CELL,
    Floats,
    Integers,
    Sets,
    Tables,
    Words,
)
from algorace_backends.numba.ann_index.codes import make_space
from algorace_backends.numba.ann_index.nearest import insert_result, sort_results
from algorace_backends.numba.ann_index.space import (
    compute_code_distance,
    expand_row,
    may_be_nearer,
    measure,
    prefetch_code,
)
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.floats import multiply_add
from algorace_backends.numba.simd.vectors import load_line, splat_line, store
from algorace_backends.numba.sketch import minhash

__all__ = ["compare", "fold", "make_space", "minhash", "project", "search", "search_sets"]

ROWS = 4
PREFETCH_DISTANCE = 8
BYTE, HALF, LOW_HALF = np.uint64(8), np.uint64(32), np.uint64(2**32 - 1)


class Candidates(NamedTuple):
    found: Integers
    seen: NDArray[np.bool_]


def _find_candidates(tables: Tables) -> Candidates:
    return Candidates(
        np.empty(tables.max_candidates + 1, np.int64), np.zeros(tables.keys.shape[1], bool)
    )


@kernel(_nrt=False)
def _compare(
    vectors: QuantizedVectors,
    start: int,
    coordinates: Integers,
    thresholds: Floats,
    out: Integers,
    row_buffer: Floats,
) -> None:
    for row in range(len(out)):
        expand_row(vectors, start + row, row_buffer)
        for i in range(out.shape[1]):
            out[row, i] = row_buffer[np.uint64(coordinates[i])] > thresholds[i]


def compare(
    vectors: QuantizedVectors, start: int, coordinates: Integers, thresholds: Floats, out: Integers
) -> None:
    _compare(vectors, start, coordinates, thresholds, out, np.empty(vectors.dimensions))


@helper()
def _multiply(rows: Floats, planes: Floats, out: Floats) -> None:
    """Four rows times the planes, with sixteen columns of the product in registers."""
    width = planes.shape[1]
    for column in range(0, width, 16):
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat_line(0.0)
        for i in range(len(planes)):
            low, high = (
                load_line(planes, i * width + column),
                load_line(planes, i * width + column + 8),
            )
            a, b = splat_line(rows[0, i]), splat_line(rows[1, i])
            c, d = splat_line(rows[2, i]), splat_line(rows[3, i])
            a0, a1 = multiply_add(a, low, a0), multiply_add(a, high, a1)
            b0, b1 = multiply_add(b, low, b0), multiply_add(b, high, b1)
            c0, c1 = multiply_add(c, low, c0), multiply_add(c, high, c1)
            d0, d1 = multiply_add(d, low, d0), multiply_add(d, high, d1)
        sums = (a0, a1, b0, b1, c0, c1, d0, d1)
        for i in range(2 * ROWS):
            store(out, (i >> 1) * width + column + 8 * (i & 1), sums[i])


@kernel(_nrt=False)
def _project(
    vectors: QuantizedVectors,
    start: int,
    planes: Floats,
    offsets: Floats,
    signs: bool,
    out: Integers,
    rows: Floats,
    products: Floats,
) -> None:
    for first in range(0, len(out), ROWS):
        count = min(ROWS, len(out) - first)
        for row in range(count):
            expand_row(vectors, start + first + row, rows[row])
        _multiply(rows, planes, products)
        for row in range(count):
            cells = out[first + row]
            for i in range(len(cells)):
                position = min(max(products[row, i] + offsets[i], -MAX_CELL), MAX_CELL)
                cells[i] = products[row, i] > 0 if signs else np.int64(np.floor(position))


def project(
    vectors: QuantizedVectors,
    start: int,
    planes: Floats,
    offsets: Floats,
    signs: bool,
    out: Integers,
) -> None:
    rows, products = np.zeros((ROWS, len(planes))), np.empty((ROWS, planes.shape[1]))
    _project(vectors, start, planes, offsets, signs, out, rows, products)


@kernel(_nrt=False)
def fold(values: Words, words: Words, stops: Integers, keys: Words) -> None:
    for row in range(len(keys)):
        for table in range(len(words)):
            running = key = i = np.uint64(0)
            first = np.uint64(table * words.shape[1])
            for field in range(len(stops)):
                while i < np.uint64(stops[field]):
                    running += values[row, first + i] * words[table, i]
                    i += np.uint64(1)
                size = BYTE if field < 4 else HALF
                key = key << size | running >> (np.uint64(64) - size)
            keys[row, table] = key


@helper()
def _gather(tables: Tables, keys: Words, k: int, candidates: Candidates) -> int:
    found, seen = candidates
    count, free, size = 0, np.uint64(0), len(seen)
    while True:
        for table in range(len(keys)):
            ordered, first_key = tables.keys[table], keys[table] & ~free
            position, span = 0, size
            while span > 1:
                half = span >> 1
                position += half * int(ordered[np.uint64(position + half - 1)] < first_key)
                span -= half
            while (
                position < size
                and count < tables.max_candidates
                and ordered[position] & ~free == first_key
            ):
                point = np.uint32(tables.members[table, position])
                found[np.uint64(count)] = point
                count += int(not seen[point])
                seen[point] = True
                position += 1
        if count >= k or not tables.widen:
            break
        free = free << BYTE | LOW_HALF
    for i in range(count):
        seen[found[i]] = False
    return count


@kernel(_nrt=False)
def _search(
    tables: Tables,
    keys: Words,
    points: QuantizedVectors,
    queries: QuantizedVectors,
    ids: Ids,
    distances: Distances,
    candidates: Candidates,
) -> None:
    for query in range(len(ids)):
        count = _gather(tables, keys[query], ids.shape[1], candidates)
        radius: Any = np.float32(np.inf)
        for i in range(count):
            prefetch_code(points, candidates.found[min(i + PREFETCH_DISTANCE, count - 1)])
            point = candidates.found[i]
            if may_be_nearer(
                points, point, compute_code_distance(queries, query, points, point), radius
            ):
                radius = measure(points, point, queries, query, ids, distances)
    sort_results(ids, distances)


def search(
    tables: Tables,
    keys: Words,
    points: QuantizedVectors,
    queries: QuantizedVectors,
    ids: Ids,
    distances: Distances,
) -> None:
    _search(tables, keys, points, queries, ids, distances, _find_candidates(tables))


@kernel(_nrt=False)
def _search_sets(
    tables: Tables,
    keys: Words,
    points: Sets,
    queries: Sets,
    ids: Ids,
    out: Distances,
    candidates: Candidates,
) -> None:
    for query in range(len(ids)):
        for i in range(_gather(tables, keys[query], ids.shape[1], candidates)):
            point = candidates.found[i]
            a, a_end = queries.starts[query], queries.starts[query + 1]
            b, b_end = points.starts[point], points.starts[point + 1]
            sizes, shared = a_end - a + b_end - b, 0
            while a < a_end and b < b_end:
                query_item, point_item = queries.items[np.uint64(a)], points.items[np.uint64(b)]
                shared += int(query_item == point_item)
                a += int(query_item <= point_item)
                b += int(point_item <= query_item)
            insert_result(ids[query], out[query], point, 1 - shared / (sizes - shared))
    sort_results(ids, out)


def search_sets(
    tables: Tables, keys: Words, points: Sets, queries: Sets, ids: Ids, out: Distances
) -> None:
    _search_sets(tables, keys, points, queries, ids, out, _find_candidates(tables))
