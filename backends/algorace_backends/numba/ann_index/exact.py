"""Linear search: choosing blocks, and measuring their candidates. The driver explains it."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from algorace_backends.drivers.ann_index.codes import BLOCK, WORD, QuantizedVectors
from algorace_backends.drivers.ann_index.exact import create_scanner
from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.drivers.ann_index.scaled import HALF, ROUNDING, UNDERFLOW
from algorace_backends.drivers.ann_index.scan import (
    DEFERRED_PER_QUERY,
    RADIUS_FACTOR,
    SEED_BLOCKS,
    ScanIndex,
    ScanSearch,
)
from algorace_backends.numba.ann_index import boxes
from algorace_backends.numba.ann_index.codes import encode, encode_queries, run_search
from algorace_backends.numba.ann_index.nearest import clear_results, finalize_results, insert_result
from algorace_backends.numba.ann_index.space import (
    Floats,
    compute_distance,
    compute_radius,
    prefetch_row,
)
from algorace_backends.numba.ann_index.tiles import (
    ERROR,
    EXTENT,
    THRESHOLD,
    TILE,
    Scratch,
    find_scaled_hits,
    pack_operands,
    pack_scaled_operands,
    scan_single,
    scan_tiles,
)
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.floats import (
    absolute,
    maximum,
    minimum,
    multiply_add,
    select_less,
)
from algorace_backends.numba.simd.scalars import bits_to_float, count_trailing_zeros, float_to_bits
from algorace_backends.numba.simd.target import LANES_F64, LANES_I32
from algorace_backends.numba.simd.vectors import less_than_mask, load, splat, store

ONE: Any = np.int64(1)
"""Not a literal, for which numba would compile `_scan_block` again."""
MIN_INT32, MAX_INT32 = -(2**31), 2**31 - 1


class Results(NamedTuple):
    """A batch's results so far, and its projected queries."""

    ids: Ids
    distances: Distances
    projected: Floats
    bound_ids: Ids
    bounds: Distances
    """The negated k best of the minimum scores, as a row of results."""
    deferred: Ids
    """A row for each candidate: `query << 32 | point`, and the bits of its two scores likewise."""
    deferred_count: Ids


@helper(forceinline=True)
def _compute_threshold(
    queries: QuantizedVectors, query: int, kth_distance: float, max_error: float
) -> int:
    """A point that is nearer than `kth_distance` has an accumulator above this."""
    limit = np.float64(compute_radius(queries, query, kth_distance)) + max_error
    max_distance = math.ceil(min(limit if queries.l1 else limit * limit, 2.0**33))
    return int(max(queries.terms[query] - max_distance >> 1, MIN_INT32))


@helper(forceinline=True)
def _shrink_radius(scratch: Scratch, projected: Floats, query: int, kth_distance: float) -> None:
    if len(projected):
        radius = kth_distance * RADIUS_FACTOR + projected[-1, query]
        scratch.squared_radii[query] = min(scratch.squared_radii[query], radius * radius)


@helper(forceinline=True)
def _measure(
    index: ScanIndex,
    queries: QuantizedVectors,
    scratch: Scratch,
    results: Results,
    query: int,
    point: int,
) -> None:
    out = results.distances[query]
    distance = compute_distance(index.points, point, queries.rows_f64[query])
    if not distance < out[0]:
        return
    insert_result(results.ids[query], out, point, distance)
    _shrink_radius(scratch, results.projected, query, out[0])
    if len(queries.sizes):
        norm, radius = np.float64(queries.sizes[1, query]), out[0] / queries.step
        threshold = HALF * norm * norm - radius * radius / 2 - UNDERFLOW
        scratch.sizes[query, THRESHOLD] = max(scratch.sizes[query, THRESHOLD], threshold)
    else:
        scratch.thresholds[query] = _compute_threshold(queries, query, out[0], index.max_error)


@helper()
def _measure_deferred(
    index: ScanIndex, queries: QuantizedVectors, scratch: Scratch, results: Results
) -> None:
    """Those that set the thresholds go first, and their true distances reject most others."""
    deferred, sizes, count, best_count = results.deferred, scratch.sizes, 0, 0
    for i in range(results.deferred_count[0]):
        pair, scores = deferred[i, 0], deferred[i, 1]
        deferred[count, 0], deferred[count, 1] = pair, scores
        count += int(bits_to_float(scores >> 32) > sizes[pair >> 32, THRESHOLD])
    for i in range(count):
        pair, scores = deferred[i, 0], deferred[i, 1]
        deferred[i, 0], deferred[i, 1] = deferred[best_count, 0], deferred[best_count, 1]
        deferred[best_count, 0], deferred[best_count, 1] = pair, scores
        best_count += int(bits_to_float(scores) >= sizes[pair >> 32, THRESHOLD])
    for i in range(count):
        if i + 2 < best_count:
            prefetch_row(index.points, deferred[i + 2, 0] & MAX_INT32)
        query, point = deferred[i, 0] >> 32, deferred[i, 0] & MAX_INT32
        if bits_to_float(deferred[i, 1] >> 32) > sizes[query, THRESHOLD]:
            _measure(index, queries, scratch, results, query, point)
    results.deferred_count[0] = 0


@helper(forceinline=True)
def _defer(
    points: QuantizedVectors, scratch: Scratch, results: Results, query: int, point: int
) -> None:
    row, column = np.uint64(query), np.uint64(point)
    sizes, score = scratch.sizes[row], scratch.scores[row, np.uint64(point & BLOCK - 1)]
    norm, count = points.sizes[1, column], np.uint64(results.deferred_count[0])
    error = norm * sizes[ERROR] + points.errors[column] * sizes[EXTENT]
    min_score = score - np.float32(2) * error - np.float32(ROUNDING) * norm * norm
    results.deferred[count, 0] = query << 32 | point
    results.deferred[count, 1] = float_to_bits(score) << 32 | float_to_bits(min_score)
    results.deferred_count[0] += 1
    # An infinite error gives NaN, which fails this test.
    if min_score > sizes[THRESHOLD]:
        bounds, bound = results.bounds[row], -np.float64(min_score)
        insert_result(results.bound_ids[row], bounds, point, bound)
        sizes[THRESHOLD] = max(sizes[THRESHOLD], -bounds[0])
        square = sizes[EXTENT] * sizes[EXTENT] + 2 * bounds[0]
        _shrink_radius(scratch, results.projected, query, math.sqrt(square) * points.step)


@helper()
def _scan_block(
    index: ScanIndex,
    queries: QuantizedVectors,
    scratch: Scratch,
    block: int,
    count: int,
    results: Results,
) -> None:
    """Update the results of the first `count` of the selected queries."""
    points, first, hit_count = index.points, block * BLOCK, 0
    for i in range(TILE):
        scratch.selected[count + i] = len(results.ids)
    if len(points.sizes):
        hit_count = find_scaled_hits(points, first, scratch, count)
    else:
        if count % TILE == 1:
            count -= 1
            hit_count = scan_single(index, first, scratch, scratch.selected[count])
        hit_count = scan_tiles(index, first, scratch, count, hit_count, points.l1)
    for hit in range(hit_count):
        query = scratch.hits[hit] >> 32
        mask = scratch.hits[hit] & (1 << min(BLOCK, len(points.scales) - first)) - 1
        while mask:
            point = first + count_trailing_zeros(mask)
            mask &= mask - 1
            if not len(points.sizes):
                _measure(index, queries, scratch, results, query, point)
                continue
            if results.deferred_count[0] == len(results.deferred):
                _measure_deferred(index, queries, scratch, results)
            _defer(points, scratch, results, query, point)


@helper(forceinline=True)
def _compute_box_distances(boxes: Floats, block: int, projected: Floats, query: int) -> Any:
    """The squared distances to a block's box, from a vector of queries."""
    sums = zero = splat(0.0)
    for axis in range(boxes.shape[1]):
        center, extent = boxes[np.uint64(block), axis, 0], boxes[np.uint64(block), axis, 1]
        excess = absolute(load(projected, axis * projected.shape[1] + query) - splat(center))
        excess = maximum(excess - splat(extent), zero)
        sums = multiply_add(excess, excess, sums)
    return sums


@helper(forceinline=True)
def _find_seeds(boxes: Floats, projected: Floats, count: int, seeds: Ids) -> None:
    for query in range(0, count, LANES_F64):
        nearest, blocks = splat(np.inf), splat(np.int64(0))
        for block in range(len(boxes)):
            distances = _compute_box_distances(boxes, block, projected, query)
            blocks = select_less(distances, nearest, splat(block), blocks)
            nearest = minimum(distances, nearest)
        store(seeds, query, blocks)


@helper(forceinline=True)
def _select_queries(
    boxes: Floats, block: int, projected: Floats, query_count: int, scratch: Scratch
) -> int:
    """List the queries that may have a neighbor in a block, and return their number."""
    count = 0
    for first in range(0, query_count, LANES_F64):
        distances = _compute_box_distances(boxes, block, projected, first)
        mask = less_than_mask(distances, load(scratch.squared_radii, first))
        if mask:
            for lane in range(LANES_F64):
                is_new = (scratch.seeds[np.uint64(first + lane)] ^ block) >= SEED_BLOCKS
                scratch.selected[np.uint64(count)] = first + lane
                count += mask >> lane & int(is_new)
    return count


@helper()
def _scan(index: ScanIndex, queries: QuantizedVectors, scratch: Scratch, results: Results) -> None:
    (ids, distances, projected), boxes = results[:3], index.boxes
    if len(queries.sizes):
        pack_scaled_operands(queries, scratch)
    else:
        pack_operands(queries, scratch.operands)
    clear_results(results.bound_ids, results.bounds)
    clear_results(ids, distances)
    for query in range(len(ids)):
        scratch.thresholds[query], scratch.squared_radii[query] = MIN_INT32, np.inf
        scratch.selected[query] = query
    scratch.thresholds[len(ids)] = MAX_INT32
    if len(boxes):
        _find_seeds(boxes, projected, len(ids), scratch.seeds)
        for query in range(len(ids)):
            scratch.selected[0] = query
            for i in range(SEED_BLOCKS):
                block = scratch.seeds[query] ^ i
                if block < len(boxes):
                    _scan_block(index, queries, scratch, block, ONE, results)
    for block in range((len(index.points.scales) + BLOCK - 1) // BLOCK):
        count = (
            _select_queries(boxes, block, projected, len(ids), scratch) if len(boxes) else len(ids)
        )
        if count:
            _scan_block(index, queries, scratch, block, count, results)
    _measure_deferred(index, queries, scratch, results)
    finalize_results(ids, distances, index.points.unit)


@kernel()
def _search(fields: Any, rows: Floats, ids: Ids, distances: Distances, projected: Floats) -> bool:
    index = ScanIndex(QuantizedVectors(*fields[0]), fields[1], fields[2], fields[3])
    queries, is_valid = encode_queries(index.points, rows)
    if is_valid:
        capacity = len(rows) + LANES_I32
        scratch = Scratch(
            np.zeros((len(rows) + 1, queries.codes.shape[1] // WORD, 2), np.int32),
            np.empty(capacity, np.int32),
            np.empty(capacity, np.int64),
            np.empty(capacity * BLOCK // (2 * LANES_I32), np.int64),
            np.zeros(capacity),
            np.zeros(capacity, np.int64),
            np.zeros((capacity, 4), np.float32),
            np.empty((capacity, BLOCK), np.float32),
        )
        scaled_count = len(rows) if len(queries.sizes) else 0
        results = Results(
            ids,
            distances,
            projected,
            np.empty((scaled_count, ids.shape[1]), np.int64),
            np.empty((scaled_count, ids.shape[1])),
            np.empty((scaled_count * DEFERRED_PER_QUERY, 2), np.int64),
            np.zeros(1, np.int64),
        )
        _scan(index, queries, scratch, results)
    return is_valid


def make_search(index: ScanIndex) -> ScanSearch:
    return partial(run_search, _search, (tuple(index.points), *index[1:]))


make_scanner = partial(create_scanner, encode, make_search, boxes)
