"""The orderings of each node's neighbours that Janossy pooling reads."""

import math
from itertools import permutations

import numpy as np

from algorace_problems.gnn_layer.edges import Array, Edges, compute_offsets
from algorace_problems.gnn_layer.params import JanossyParams

MAX_STEPS = 2**28


def count_orderings(degrees: Array, params: JanossyParams) -> Array:
    exact = [0, *map(math.factorial, range(1, params.exact_degree + 1))]
    counts = np.array([*exact, params.samples])[np.minimum(degrees, len(exact))]
    if (steps := int(counts @ degrees)) > MAX_STEPS:
        raise ValueError(
            f"the orderings have {steps:,} steps, past the limit of {MAX_STEPS:,}; "
            "decrease `samples` or `exact_degree`"
        )
    return counts


def _draw_orderings(degree: int, params: JanossyParams) -> Array:
    if degree <= params.exact_degree:
        return np.array(list(permutations(range(degree))))
    rng = np.random.default_rng([params.seed, 3, degree])
    return rng.permuted(np.tile(np.arange(degree), (params.samples, 1)), axis=1)


class Orderings:
    """The orderings of every node's neighbours.

    A sample depends on the seed and the degree, and permutes neighbours that are sorted by their
    features. So no result depends on how the nodes are numbered.
    """

    def __init__(self, edges: Edges, params: JanossyParams) -> None:
        degrees = edges.counts
        counts = count_orderings(degrees, params)
        total = int(counts.sum())
        self._edges, self._starts = edges, compute_offsets(np.repeat(degrees, counts))
        self.owners = Edges(
            compute_offsets(counts), np.arange(total, dtype=np.int32), np.ones(total), total
        )
        """Row v lists v's sequences."""
        self._edge_indices = np.empty(self._starts[-1], np.int64)
        offsets = compute_offsets(counts * degrees)
        for degree in np.unique(degrees[degrees > 0]).tolist():
            nodes = np.flatnonzero(degrees == degree)[:, None]
            pattern = _draw_orderings(degree, params).ravel()
            self._edge_indices[offsets[nodes] + np.arange(len(pattern))] = (
                edges.starts[nodes] + pattern
            )

    def sequences(self, features: Array) -> Edges:
        """Return a row for each ordering of each node, listing the neighbours in that order."""
        edges = self._edges
        # Big-endian doubles sort alike, as bytes, on every machine and from either float type.
        keys = np.ascontiguousarray(features + 0.0, ">f8").view(f"V{8 * features.shape[1]}")
        by_rank = np.argsort(keys[:, 0]).astype(np.int32)
        ranked = edges.targets.astype(np.int64) << 32 | np.argsort(by_rank)[edges.sources]
        sources = by_rank[np.sort(ranked) & 0xFFFFFFFF][self._edge_indices]
        return Edges(self._starts, sources, np.ones(len(sources), np.float32), edges.nodes)
