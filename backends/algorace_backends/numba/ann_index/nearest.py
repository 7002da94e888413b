"""The nearest points so far: a four-way heap in one row of the result, with the farthest on top.

A short row is kept sorted instead, which is also a heap, and faster to keep. Indices are unsigned,
so that numba does not test whether they count from the end.
"""

import numpy as np

from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.numba.jit import helper

SHORT_ROW = 32


@helper()
def clear_results(ids: Ids, distances: Distances) -> None:
    """Every row. A column past the end of one is in the next."""
    for i in range(ids.size):
        ids[0, i], distances[0, i] = -1, np.inf


@helper()
def _sift_down(ids: Ids, distances: Distances, size: int, point: int, distance: float) -> None:
    position, child = np.uint64(0), 1
    while child < size:
        if child + 3 < size:
            a, b = distances[np.uint64(child)], distances[np.uint64(child + 1)]
            c, d = distances[np.uint64(child + 2)], distances[np.uint64(child + 3)]
            left, right = int(b > a), 2 + int(d > c)
            child += left + (right - left & -int(max(c, d) > max(a, b)))
        else:
            for other in range(child + 1, size):
                child = other if distances[other] > distances[child] else child
        below = np.uint64(child)
        if distances[below] <= distance:
            break
        ids[position], distances[position] = ids[below], distances[below]
        position, child = below, 4 * child + 1
    ids[position], distances[position] = point, distance


@helper(forceinline=True)
def insert_result(ids: Ids, distances: Distances, point: int, distance: float) -> None:
    if not distance < distances[0]:
        return
    if len(ids) > SHORT_ROW:
        _sift_down(ids, distances, len(ids), point, distance)
        return
    position, after = np.uint64(0), np.uint64(1)
    while after < np.uint64(len(ids)) and distances[after] > distance:
        ids[position], distances[position] = ids[after], distances[after]
        position, after = after, after + np.uint64(1)
    ids[position], distances[position] = point, distance


@helper()
def sort_results(all_ids: Ids, all_distances: Distances) -> None:
    k = all_ids.shape[1]
    for row in range(len(all_ids)):
        ids, distances = all_ids[row], all_distances[row]
        for last in range(k - 1, 0 if k > SHORT_ROW else (k - 1) >> 1, -1):
            first = 0 if k > SHORT_ROW else k - 1 - last
            point, distance = ids[last], distances[last]
            ids[last], distances[last] = ids[first], distances[first]
            ids[first], distances[first] = point, distance
            if k > SHORT_ROW:
                _sift_down(ids, distances, last, point, distance)


@helper()
def finalize_results(ids: Ids, distances: Distances, unit: bool) -> None:
    """Between unit vectors, half the squared distance is one less the cosine."""
    sort_results(ids, distances)
    for i in range(ids.size if unit else 0):
        distances[0, i] *= distances[0, i] * 0.5
