"""Searching and linking the graph."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Any

from algorace_backends.drivers.ann_index.graph import PRUNING_ALPHA, Copies, Layers, Links
from algorace_backends.drivers.ann_index.index import Distances, Ids, Search, as_search
from algorace_backends.python.ann_index.space import (
    ListSpace,
    Vector,
    Vectors,
    make_space,
    write_nearest,
)

__all__ = ["add_reverse_links", "link_new_nodes", "make_search", "make_space"]

Found = list[tuple[float, int]]


def _get_neighbors(links: Links, row: int) -> list[int]:
    return [node for node in links[row].tolist() if node >= 0]


def _sort_by_distance(points: Vectors, target: Vector, nodes: Iterable[int]) -> Found:
    return sorted((points.distance(target, points.rows[node]), node) for node in nodes)


def _search_layer(points: Vectors, layer: Links, target: Vector, entry: int, effort: int) -> Found:
    """Visit the nearest node not yet visited, until it is not among the `effort` nearest seen."""
    frontier, seen = _sort_by_distance(points, target, [entry]), {entry}
    kept = [(-frontier[0][0], entry)]
    while frontier and frontier[0][0] <= -kept[0][0]:
        unvisited = set(_get_neighbors(layer, heapq.heappop(frontier)[1])) - seen
        seen |= unvisited
        for distance, node in _sort_by_distance(points, target, unvisited):
            if len(kept) < effort or distance < -kept[0][0]:
                heapq.heappush(frontier, (distance, node))
                heapq.heappush(kept, (-distance, node))
                if len(kept) > effort:
                    heapq.heappop(kept)
    return sorted((-negated, node) for negated, node in kept)


def _search_layers(
    points: Vectors, links: Links, layers: Layers, target: Vector, effort: int
) -> Found:
    entry = 0
    for first_row in layers[:-1]:
        entry = _search_layer(points, links[first_row:], target, entry, 1)[0][1]
    return _search_layer(points, links, target, entry, effort)


def _select_neighbors(points: Vectors, candidates: Found, max_size: int) -> list[int]:
    """The nearest candidates, but for those that a chosen one leads to."""
    chosen: list[int] = []
    for direct, node in candidates:
        neighbor_distances = (
            points.distance(points.rows[node], points.rows[other]) for other in chosen
        )
        if len(chosen) < max_size and all(
            PRUNING_ALPHA * alpha > direct for alpha in neighbor_distances
        ):
            chosen.append(node)
    return chosen


def _set_neighbors(links: Links, row: int, nodes: list[int]) -> None:
    links[row] = nodes + [-1] * (links.shape[1] - len(nodes))


def link_new_nodes(
    points: Vectors, links: Links, layers: Layers, start: int, stop: int, effort: int
) -> None:
    for node in range(start, stop):
        found = _search_layers(points, links, layers, points.rows[node], effort)
        _set_neighbors(links, node, _select_neighbors(points, found, links.shape[1] // 2))


def add_reverse_links(
    points: Vectors, links: Links, start: int, stop: int, partition: int, partition_count: int
) -> None:
    for node in range(start, stop):
        for owner in _get_neighbors(links, node):
            if owner % partition_count != partition:
                continue
            nodes = [*_get_neighbors(links, owner), node]
            if len(nodes) > links.shape[1]:
                candidates = _sort_by_distance(points, points.rows[owner], nodes)
                nodes = _select_neighbors(points, candidates, links.shape[1])
            _set_neighbors(links, owner, nodes)


def _iterate_points(found: Found, copies: Copies) -> Iterator[tuple[float, int]]:
    for distance, node in found:
        point, following = copies[node]
        yield distance, point
        while following:
            point, following = copies[following]
            yield distance, point


def make_search(space: ListSpace, links: Links, layers: Layers, copies: Copies) -> Search:
    points = space.points

    def search(queries: Any, ids: Ids, distances: Distances, effort: int) -> None:
        for row, query in enumerate(space.convert_queries(queries).rows):
            found = _search_layers(points, links, layers, query, effort)
            if len(found) < ids.shape[1]:
                found = _sort_by_distance(points, query, range(len(points.rows)))
            write_nearest(_iterate_points(found, copies), ids[row], distances[row])

    return as_search(search, space.metric)
