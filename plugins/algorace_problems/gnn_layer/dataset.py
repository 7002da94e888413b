"""The inputs of every gnn_layer algorithm."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from algorace_problems.gnn_layer.edges import Array, Edges


@dataclass(frozen=True)
class Split:
    labels: Array
    """Every node's class, or -1. Backends never see it."""
    training_labels: Array
    """The classes of the training nodes, and -1 for all others."""
    held_out: Array

    @classmethod
    def draw(
        cls, labels: Array, per_class: int, held_out_fraction: float, rng: np.random.Generator
    ) -> Split:
        """Train on `per_class` labels of a class, at most half, and hold out some of the rest."""
        order = rng.permutation(np.flatnonzero(labels >= 0))
        order = order[np.argsort(labels[order], kind="stable")]
        classes = labels[order]
        ranks = np.arange(len(order)) - classes.searchsorted(classes)
        is_training = ranks < np.minimum(per_class, (np.bincount(classes)[classes] + 1) // 2)
        training_labels, held_out = np.full(len(labels), -1), np.zeros(len(labels), bool)
        training_labels[order[is_training]] = classes[is_training]
        remaining = rng.permutation(order[~is_training])
        held_out[remaining[: round(held_out_fraction * len(remaining))]] = True
        return cls(labels, training_labels, held_out)


def make_membership_matrix(batch: Array, graphs: int) -> Any:
    """Return the matrix whose row g lists the nodes of graph g."""
    count = len(batch)
    return Edges.from_coo(
        np.arange(count), batch, np.ones(count, np.float32), (graphs, count)
    ).matrix()


@dataclass(frozen=True)
class Dataset:
    adjacency: Any
    """CSR, whose row v lists v's sources."""
    features: Array
    membership: Any
    """CSR, whose row g lists the nodes of graph g."""
    split: Split | None = None
    reference_cache: dict[str, Any] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    """The latest reference output, by algorithm and parameters."""

    def perturb(self, rng: np.random.Generator) -> Dataset:
        """Permute the edges' sources and the graphs' members, and change the features."""
        permutation = rng.permutation(len(self.features))

        def permute_sources(matrix: Any) -> Any:
            sources = permutation[matrix.indices].astype(matrix.indices.dtype)
            return type(matrix)((matrix.data, sources, matrix.indptr), matrix.shape)

        factors = rng.uniform(0.5, 1, (len(permutation), 1)).astype(self.features.dtype)
        # Zeros stay zeros, since a backend may legitimately be faster for them.
        features = (
            self.features[permutation] * factors if self.features.any() else self.features + factors
        )
        adjacency, membership = permute_sources(self.adjacency), permute_sources(self.membership)
        return replace(self, adjacency=adjacency, features=features, membership=membership)
