"""Hashing, and ranking the points that share a bucket with a query."""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import mul

from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.drivers.ann_index.lsh import (
    MAX_CELL,
    Floats,
    Integers,
    Sets,
    Tables,
    Words,
)
from algorace_backends.python.ann_index.space import Vectors, make_space, write_nearest
from algorace_backends.python.sketch import minhash

__all__ = ["compare", "fold", "make_space", "minhash", "project", "search", "search_sets"]


def compare(
    vectors: Vectors, start: int, coordinates: Integers, thresholds: Floats, out: Integers
) -> None:
    tests = list(zip(coordinates.tolist(), thresholds.tolist(), strict=True))
    for row, vector in enumerate(vectors.rows[start : start + len(out)]):
        out[row] = [vector[coordinate] > threshold for coordinate, threshold in tests]


def _find_cell(position: float) -> int:
    return math.floor(min(max(position, -MAX_CELL), MAX_CELL))


def project(
    vectors: Vectors, start: int, planes: Floats, offsets: Floats, signs: bool, out: Integers
) -> None:
    normals, shifts = planes.T[: len(offsets)].tolist(), offsets.tolist()
    for row, vector in enumerate(vectors.rows[start : start + len(out)]):
        products = [math.sumprod(vector, normal) for normal in normals]
        if signs:
            out[row] = [product > 0 for product in products]
        else:
            out[row] = [_find_cell(x + shift) for x, shift in zip(products, shifts, strict=True)]


def fold(values: Words, words: Words, stops: Integers, keys: Words) -> None:
    bits, multipliers, ends = words.shape[1], words.tolist(), stops.tolist()
    for row, hashes in enumerate(values.tolist()):
        for table, table_words in enumerate(multipliers):
            sums = list(
                accumulate(
                    map(mul, hashes[table * bits : (table + 1) * bits], table_words, strict=True)
                )
            )
            key = 0
            for end, size in zip(ends, (8, 8, 8, 8, 32), strict=True):
                key = key << size | sums[end - 1] % 2**64 >> 64 - size
            keys[row, table] = key


def _find_candidates(tables: Tables, keys: list[int], k: int) -> list[int]:
    found: dict[int, None] = {}
    for ignored in (0, 32, 40, 48, 56, 64):
        free = 2**ignored - 1
        for table, key in enumerate(keys):
            ordered = tables.keys[table].data
            bucket = slice(bisect_left(ordered, key & ~free), bisect_right(ordered, key | free))
            found |= dict.fromkeys(tables.members[table, bucket].tolist())
        if len(found) >= k or not tables.widen:
            break
    return list(found)[: tables.max_candidates]


def search(
    tables: Tables, keys: Words, points: Vectors, queries: Vectors, ids: Ids, distances: Distances
) -> None:
    for row, query in enumerate(queries.rows):
        candidates = _find_candidates(tables, keys[row].tolist(), ids.shape[1])
        measured = ((points.distance(query, points.rows[i]), i) for i in candidates)
        write_nearest(measured, ids[row], distances[row])


def _get_set(sets: Sets, row: int) -> set[int]:
    return set(sets.items[sets.starts[row] : sets.starts[row + 1]].tolist())


def _jaccard(a: set[int], b: set[int]) -> float:
    return 1 - len(a & b) / len(a | b)


def search_sets(
    tables: Tables, keys: Words, points: Sets, queries: Sets, ids: Ids, out: Distances
) -> None:
    for row in range(len(ids)):
        query = _get_set(queries, row)
        candidates = _find_candidates(tables, keys[row].tolist(), ids.shape[1])
        measured = ((_jaccard(query, _get_set(points, i)), i) for i in candidates)
        write_nearest(measured, ids[row], out[row])
