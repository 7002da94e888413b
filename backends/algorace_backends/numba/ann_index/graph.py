"""Searching and linking the graph, by the distances between codes.

An entry of the pool is a distance's bits, a node, and a bit that says that the node has been
visited. Floats that are not negative sort as their bits do.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import (
    PREFETCH_DISTANCE,
    QuantizedSpace,
    QuantizedVectors,
)
from algorace_backends.drivers.ann_index.graph import PRUNING_ALPHA, Copies, Layers, Links
from algorace_backends.drivers.ann_index.index import Distances, Ids, Search
from algorace_backends.numba.ann_index.codes import encode_queries, make_space, run_search
from algorace_backends.numba.ann_index.nearest import clear_results, finalize_results, insert_result
from algorace_backends.numba.ann_index.space import (
    Floats,
    compute_code_distance,
    compute_distance,
    compute_radius,
    compute_search_distance,
    expand_row,
    may_be_nearer,
    prefetch_code,
    widen_code,
)
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.scalars import bits_to_float, float_to_bits, prefetch, shift_up

__all__ = ["add_reverse_links", "link_new_nodes", "make_search", "make_space"]

NODE = 2**31 - 1
MAX_ENTRY = 2**63 - 1
SHORT_POOL = 48
MAX_EXACT_FLOAT = 2**24


class SearchState(NamedTuple):
    """One thread's view of the graph, and its scratch space."""

    links: Links
    pool: NDArray[np.int64]
    unvisited: NDArray[np.int64]
    seen: NDArray[np.uint8]
    """A stamp for each node, and then the current one."""
    row_buffer: Floats
    """A row of the source, and then one more than its number."""
    widened: NDArray[np.int32]
    alpha: float


def _allocate_state(points: QuantizedVectors, links: Links, effort: int, nodes: int) -> SearchState:
    return SearchState(
        links,
        np.empty(effort + 1, np.int64),
        np.empty(links.shape[1] + 1, np.int64),
        np.zeros(nodes + 1, np.uint8),
        np.zeros(points.dimensions + 1),
        np.empty(points.codes.shape[1] // 2, np.int32),
        PRUNING_ALPHA if points.l1 else PRUNING_ALPHA**2,
    )


@helper(forceinline=True)
def _compute_true_distance(
    source: QuantizedVectors, row: int, points: QuantizedVectors, node: int, row_buffer: Floats
) -> Any:
    if row_buffer[-1] != row + 1:
        expand_row(source, row, row_buffer)
        row_buffer[-1] = row + 1
    steps = compute_distance(points, node, row_buffer) / source.step
    return np.float32(steps if source.l1 else steps * steps)


@helper(forceinline=True)
def _compute_refine_threshold(source: QuantizedVectors, row: int) -> Any:
    """The code distance below which quantization error is large, so the true one is used."""
    # A step of 1 is the grid of bytes, which rounds none of them.
    refine_threshold = (
        source.noise_radius + 3 * source.errors[row]
        if source.errors[row] or source.step != 1
        else 0.0
    )
    return np.float32(refine_threshold if source.l1 else refine_threshold * refine_threshold)


@helper(forceinline=True)
def _compute_graph_distance(
    source: QuantizedVectors, row: int, points: QuantizedVectors, node: int, row_buffer: Floats
) -> Any:
    code_distance = compute_code_distance(source, row, points, node)
    return (
        code_distance
        if code_distance >= _compute_refine_threshold(source, row)
        else _compute_true_distance(source, row, points, node, row_buffer)
    )


@helper(forceinline=True)
def _insert(pool: NDArray[np.int64], size: int, entry: int) -> int:
    """Keep the pool in order, and return the entry's position."""
    position, span = 0, size
    if size <= SHORT_POOL:
        position = size
        while position and pool[np.uint64(position - 1)] > entry:
            pool[np.uint64(position)] = pool[np.uint64(position - 1)]
            position -= 1
    else:
        while span > 1:
            half = span >> 1
            position += half & -int(pool[np.uint64(position + half - 1)] < entry)
            span -= half
        position += int(pool[position] < entry)
        shift_up(pool, position, size - position)
    pool[position] = entry
    return position


@helper()
def _search_layers(
    state: SearchState,
    layers: Layers,
    source: QuantizedVectors,
    row: int,
    points: QuantizedVectors,
    effort: int,
) -> int:
    """Leave the nearest nodes that it finds in the pool, and return how many."""
    links, pool, unvisited, seen, row_buffer, widened, _ = state
    widen_code(source, row, widened)
    width, size, refine_threshold = links.shape[1], 0, _compute_refine_threshold(source, row)
    for layer in layers:
        if seen[-1] == 255:
            for i in range(len(seen)):
                seen[i] = 0
        seen[-1] += 1
        stamp, max_size = seen[-1], 1 if layer else effort
        unvisited[0] = pool[0] >> 1 & NODE if size else 0
        seen[unvisited[0]] = stamp
        size, cursor, count = 0, 0, 1
        while True:
            for i in range(min(count, PREFETCH_DISTANCE)):
                prefetch_code(points, unvisited[i])
            nearest = MAX_ENTRY
            for i in range(count):
                prefetch_target = unvisited[np.uint64(min(i + PREFETCH_DISTANCE, count - 1))]
                distance = compute_search_distance(
                    source, row, widened, points, unvisited[i], prefetch_target
                )
                unvisited[i] = float_to_bits(distance) << 32 | unvisited[i] << 1
                nearest = min(nearest, unvisited[i])
            for i in range(
                count if count and bits_to_float(nearest >> 32) < refine_threshold else 0
            ):
                if bits_to_float(unvisited[i] >> 32) < refine_threshold:
                    node = unvisited[i] >> 1 & NODE
                    unvisited[i] = (
                        float_to_bits(_compute_true_distance(source, row, points, node, row_buffer))
                        << 32
                        | node << 1
                    )
            # Filtered without a branch, which would be unpredictable.
            near, kth_distance = 0, pool[size - 1] if size == max_size else MAX_ENTRY
            for i in range(count):
                entry = unvisited[np.uint64(near)] = unvisited[i]
                near += int(entry < kth_distance)
            for i in range(near):
                first = (layer + (unvisited[i] >> 1 & NODE)) * width
                prefetch(links, first)
                prefetch(links, first + 16)
                cursor = min(cursor, _insert(pool, size, unvisited[i]))
                size = min(size + 1, max_size)
            while cursor < size and pool[cursor] & 1:
                cursor += 1
            if cursor == size:
                break
            neighbours = links[layer + (pool[cursor] >> 1 & NODE)]
            pool[cursor] |= 1
            count = 0
            for i in range(width):
                if neighbours[i] < 0:
                    break
                other = np.uint32(neighbours[i])
                unvisited[np.uint64(count)] = other
                count += int(seen[other] != stamp)
                seen[other] = stamp
    return size


@helper()
def _select_neighbors(
    state: SearchState, points: QuantizedVectors, owner: int, size: int, max_size: int
) -> None:
    """Link to the pool's nodes, nearest first, but for those that a chosen one leads to."""
    chosen, count = state.links[owner], 0
    for i in range(size):
        node, direct = state.pool[i] >> 1 & NODE, bits_to_float(state.pool[i] >> 32)
        for j in range(count):
            other: Any = np.int64(chosen[j])
            if (
                state.alpha * _compute_graph_distance(points, node, points, other, state.row_buffer)
                <= direct
            ):
                break
        else:
            chosen[count] = node
            count += 1
            if count == max_size:
                break
    for i in range(count, len(chosen)):
        chosen[i] = -1


@kernel(_nrt=False)
def _link_new_nodes(
    state: SearchState, points: QuantizedVectors, layers: Layers, start: int, stop: int, effort: int
) -> None:
    for node in range(start, stop):
        size = _search_layers(state, layers, points, node, points, effort)
        _select_neighbors(state, points, node, size, state.links.shape[1] // 2)


@kernel(_nrt=False)
def _add_reverse_links(
    state: SearchState,
    points: QuantizedVectors,
    start: int,
    stop: int,
    partition: int,
    partition_count: int,
) -> None:
    links, width = state.links, state.links.shape[1]
    for new_node in range(start, stop):
        for slot in range(width // 2):
            owner: Any = np.int64(links[new_node, slot])
            if owner < 0 or owner % partition_count != partition:
                continue
            for i in range(width):
                if links[owner, i] < 0:
                    links[owner, i] = new_node
                    break
            else:
                for i in range(width + 1):
                    node = links[owner, i] if i < width else new_node
                    code_distance = _compute_graph_distance(
                        points, owner, points, node, state.row_buffer
                    )
                    _insert(state.pool, i, float_to_bits(code_distance) << 32 | node << 1)
                _select_neighbors(state, points, owner, width + 1, width)


@kernel()
def _search(index: Any, rows: Floats, ids: Ids, distances: Distances, effort: int) -> bool:
    points, links, layers, copies = QuantizedVectors(*index[0]), index[1], index[2], index[3]
    queries, is_valid = encode_queries(points, rows)
    if is_valid:
        state = SearchState(
            links,
            np.empty(effort + 1, np.int64),
            np.empty(links.shape[1] + 1, np.int64),
            np.zeros(len(points.scales) + 1, np.uint8),
            np.zeros(points.dimensions + 1),
            np.empty(points.codes.shape[1] // 2, np.int32),
            0.0,
        )
        _search_queries(state, layers, copies, points, queries, ids, distances, effort)
    return is_valid


@helper(forceinline=True)
def _search_queries(
    state: SearchState,
    layers: Layers,
    copies: Copies,
    points: QuantizedVectors,
    queries: QuantizedVectors,
    ids: Ids,
    distances: Distances,
    effort: int,
) -> None:
    clear_results(ids, distances)
    for query in range(len(ids)):
        size = _search_layers(state, layers, queries, query, points, effort)
        enough, out = size >= ids.shape[1], distances[query]
        radius: Any = np.float32(np.inf)
        is_on_grid = points.step == 1 and not queries.errors[query]
        for i in range(size if enough else len(points.scales)):
            entry = state.pool[i] if enough else i << 1
            row = entry >> 1 & NODE
            if not may_be_nearer(points, row, bits_to_float(entry >> 32), radius):
                continue
            distance = float(np.float64(bits_to_float(entry >> 32)))
            # Between bytes, the code distance is the true one.
            if is_on_grid and not points.errors[row] and 0 < distance < MAX_EXACT_FLOAT:
                distance = distance if points.l1 else math.sqrt(distance)
            else:
                distance = compute_distance(points, row, queries.rows_f64[query])
            while distance < out[0]:
                point: Any = np.int64(copies[row, 0])
                insert_result(ids[query], out, point, distance)
                row = copies[row, 1]
                if not row:
                    break
            radius = compute_radius(queries, query, out[0])
    finalize_results(ids, distances, points.unit)


def link_new_nodes(
    points: QuantizedVectors, links: Links, layers: Layers, start: int, stop: int, effort: int
) -> None:
    _link_new_nodes(
        _allocate_state(points, links, effort, len(points.scales)),
        points,
        layers,
        start,
        stop,
        effort,
    )


def add_reverse_links(
    points: QuantizedVectors,
    links: Links,
    start: int,
    stop: int,
    partition: int,
    partition_count: int,
) -> None:
    _add_reverse_links(
        _allocate_state(points, links, links.shape[1], 0),
        points,
        start,
        stop,
        partition,
        partition_count,
    )


def make_search(space: QuantizedSpace, links: Links, layers: Layers, copies: Copies) -> Search:
    return partial(run_search, _search, (tuple(space.points), links, layers, copies))
