"""A hierarchical navigable small-world graph (Malkov and Yashunin, 2018).

Nodes are the distinct points in a random order. The graph after inserting the first few is a
sparse map of the whole, so the upper layers are simply snapshots of the growing bottom one.
Nodes join in small batches that do not see each other, which lets threads work without locks and
gives the same graph for any number of them.
"""

import operator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.ann_index.index import (
    BATCH_VALUES,
    Index,
    Neighbours,
    Search,
    SpaceKernels,
)
from algorace_backends.drivers.arrays import aligned_zeros
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.ann_index.params import GraphParams

Links = NDArray[np.int32]
Layers = NDArray[np.int64]
Copies = NDArray[np.int32]
"""Row `node` has the first point that the node stands for, and the next one's row or else 0."""

BATCH_DIVISOR = 32
"""A batch adds one node for every this many that the graph has."""
LAYER_RATIO = 16
REPAIR_LINKS = 4
MIN_IN_DEGREE_FRACTION = 3 / 8
"""A node is weak if its in-degree is less than this fraction of `degree`."""
GRAIN_NODES = 8
GRAIN_EFFORT = 1000
PRUNING_ALPHA = 1.1
"""A link is left out if a chosen neighbour is this many times nearer to its far end."""


class Kernels(SpaceKernels, Protocol):
    """Row `layer + node` of `links` lists a node's neighbours, and then -1s.

    `layers` has each layer's first row, from the top to the bottom, which is 0. A search starts at
    node 0, is greedy in the upper layers, and keeps the `effort` nearest nodes in the bottom one.
    """

    def link_new_nodes(
        self, points: Any, links: Links, layers: Layers, start: int, stop: int, effort: int
    ) -> None:
        """Fill up to half of each new node's row from the nodes that a search for it finds."""

    def add_reverse_links(
        self, points: Any, links: Links, start: int, stop: int, partition: int, partition_count: int
    ) -> None:
        """Add new nodes to the rows of their neighbors whose index is in this partition."""

    def make_search(self, space: Any, links: Links, layers: Layers, copies: Copies) -> Search:
        """It ranks what a search found, or every node if that is few."""


def _find_distinct_rows(rows: NDArray[Any], params: GraphParams) -> tuple[int, Copies]:
    """How many nodes there are, and their points. Equal ones would fill each other's link lists."""
    if params.metric == "cosine":
        # Division rounds correctly, so rows in proportion come out the same, bit for bit.
        rows = np.divide(rows, np.abs(rows).max(axis=1, keepdims=True), dtype=np.float64)
    whole_rows = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    members = np.argsort(whole_rows, kind="stable")
    ordered = whole_rows[members]
    repeats = np.append(False, ordered[1:] == ordered[:-1])
    firsts = np.random.default_rng(params.seed).permutation(np.flatnonzero(~repeats))
    order = np.concatenate([firsts, np.flatnonzero(repeats)])
    nexts = np.append((repeats * (len(firsts) - 1 + repeats.cumsum()))[1:], 0)
    return len(firsts), np.column_stack([members, nexts]).astype(np.int32)[order]


class Graph(Index):
    params: GraphParams

    def __init__(self, kernels: Kernels, params: GraphParams) -> None:
        super().__init__(params)
        self._kernels = kernels

    def build(self, points: ArrayLike) -> None:
        rows = self._validate_points(points)
        self._count = 0  # An interrupted build must leave no index that is half new.
        self._nodes, copies = _find_distinct_rows(rows, self.params)
        nodes = rows[copies[: self._nodes, 0]]
        self._space = self._kernels.make_space(nodes, self.params)
        sizes = [len(nodes)]
        while sizes[0] >= LAYER_RATIO**2:
            sizes.insert(0, sizes[0] // LAYER_RATIO)
        self._links = aligned_zeros((sum(sizes), 2 * self.params.degree), np.int32)
        self._links.fill(-1)
        self._layers = np.zeros(1, np.int64)
        inserted, free_row = 1, len(nodes)
        for size in sizes:
            while inserted < size:
                stop = min(size, inserted + max(1, inserted // BATCH_DIVISOR))
                self._insert_nodes(inserted, stop)
                inserted = stop
            if size < len(nodes):
                self._links[free_row : free_row + size] = self._links[:size]
                self._layers = np.insert(self._layers, -1, free_row)
                free_row += size
        self._batch = BATCH_VALUES // rows.shape[1]
        self._link_weak_nodes(nodes)
        self._search = self._kernels.make_search(self._space, self._links, self._layers, copies)
        self._count, self._width = rows.shape

    def _insert_nodes(self, start: int, stop: int) -> None:
        kernels, points, links = self._kernels, self._space.points, self._links
        effort = min(self.params.build_effort, start)
        parts = split_range(stop - start, self.params.threads, GRAIN_NODES)

        def link_new_nodes(part: slice) -> None:
            first, last = start + part.start, start + part.stop
            kernels.link_new_nodes(points, links, self._layers, first, last, effort)

        def add_reverse_links(partition: int) -> None:
            kernels.add_reverse_links(points, links, start, stop, partition, len(parts))

        run_parallel(link_new_nodes, parts)
        run_parallel(add_reverse_links, range(len(parts)))

    def _link_weak_nodes(self, nodes: NDArray[Any]) -> None:
        """Link to each node of low in-degree, from the nearest nodes that have a free slot.

        That happens around hubs, such as a flat patch among many noisy patches near it.
        """
        links = self._links[: len(nodes)]
        in_degrees = np.bincount(links[links >= 0], minlength=len(nodes))
        weak_nodes = np.flatnonzero(in_degrees < MIN_IN_DEGREE_FRACTION * self.params.degree)
        used, effort = (links >= 0).sum(axis=1), min(2 * links.shape[1], len(nodes))
        identity = np.zeros((len(nodes), 2), np.int32)
        identity[:, 0] = np.arange(len(nodes))
        self._search = self._kernels.make_search(self._space, self._links, self._layers, identity)
        found, _ = self._search_batch(nodes[weak_nodes], effort, GRAIN_EFFORT // effort, effort)
        for weak_node, near in zip(weak_nodes, found, strict=True):
            sources = near[(used[near] < links.shape[1]) & (near != weak_node)][:REPAIR_LINKS]
            sources = sources[(links[sources] != weak_node).all(axis=1)]
            links[sources, used[sources]] = weak_node
            used[sources] += 1

    def query(
        self, queries: ArrayLike, k: int | None = None, effort: int | None = None
    ) -> Neighbours:
        rows, k = self._validate_queries(queries, k)
        effort = self.params.effort if effort is None else operator.index(effort)
        if effort < 1:
            raise ValueError(f"effort must be at least 1, not {effort}")
        # Not `min` and `max`, whose calls are a twentieth of a small search.
        effort = effort if effort > k else k
        effort = effort if effort < self._nodes else self._nodes
        return self._search_batch(rows, k, GRAIN_EFFORT // effort, effort)
