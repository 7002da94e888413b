"""Generated graphs, and the settings that they share with files."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Count, Source, Workspace
from algorace_problems.gnn_layer.dataset import Dataset, Split, make_membership_matrix
from algorace_problems.gnn_layer.edges import Array, Edges
from algorace_problems.io.options import MAX_NODE_COUNT
from algorace_problems.matrices import describe_invalid_value

MAX_VALUES = 2**29
MAX_EDGES = 2**28


class GraphSource(Source):
    dtype: Literal["float32", "float64"] = "float32"
    labels_per_class: Count = Field(20, description="Training labels; at most half of a class.")
    held_out: float = Field(0.4, ge=0, le=1, description="The fraction of other labelled nodes.")

    def _make_default_features(self, feature_type: str, edges: Edges) -> Array:
        return (edges.counts if feature_type == "degree" else np.ones(edges.rows))[:, None]

    def _make_dataset(
        self, edges: Edges, features: Array, batch: Array, labels: Array | None
    ) -> Dataset:
        rng = np.random.default_rng([self.seed, 4])
        split = None
        if labels is not None:
            split = Split.draw(labels, self.labels_per_class, self.held_out, rng)
        with np.errstate(over="ignore"):
            rows, weights = (
                np.ascontiguousarray(features, self.dtype),
                edges.weights.astype(self.dtype),
            )
        if description := describe_invalid_value(rows):
            raise InputError(f"the features, as {self.dtype}: {description}")
        if not np.isfinite(weights).all():
            raise InputError(f"an edge's weight is too large for {self.dtype}")
        membership = make_membership_matrix(batch, int(batch.max()) + 1)
        return Dataset(edges.weighted(weights).matrix(), rows, membership, split)


class GraphGenerator(GraphSource):
    n: Count = Field(10_000, le=MAX_NODE_COUNT, description="Nodes.")
    degree: float = Field(10, ge=0, description="Directed edges for each node.")
    features: Count | Literal["constant", "degree"] = Field(
        "constant", description="A number gives that many random features."
    )
    weighted: bool = Field(False, description="Whether weights run from 0.5 to 1.5, or are all 1.")
    undirected: bool = Field(False, description="Whether edges come in opposite pairs.")
    graphs: Count = Field(1, description="For `pool`: splits the nodes into this many graphs.")

    @abstractmethod
    def _draw_edges(
        self, rng: np.random.Generator, count: int
    ) -> tuple[Array, Array, Array | None]:
        """Return the sources and targets of `count` edges, and the nodes' classes if any."""

    def _draw_features(self, rng: np.random.Generator, width: int, labels: Array | None) -> Array:
        return rng.standard_normal((self.n, width), np.dtype(self.dtype))

    def load(self, workspace: Workspace) -> Dataset:
        width = self.features if isinstance(self.features, int) else 1
        if self.n * self.degree > MAX_EDGES or self.n * width > MAX_VALUES:
            raise InputError(
                f"the limits are {MAX_EDGES:,} edges and {MAX_VALUES:,} feature values"
            )
        if self.graphs > self.n:
            raise InputError(f"{self.n:,} nodes cannot make {self.graphs:,} graphs")
        rng, count = np.random.default_rng(self.seed), round(self.n * self.degree)
        sources, targets, labels = self._draw_edges(rng, count // 2 if self.undirected else count)
        weights = rng.uniform(0.5, 1.5, len(sources)) if self.weighted else np.ones(len(sources))
        if self.undirected:
            sources, targets = np.append(sources, targets), np.append(targets, sources)
            weights = np.tile(weights, 2)
        edges = Edges.from_coo(sources, targets, weights, (self.n, self.n))
        if isinstance(self.features, int):
            features = self._draw_features(rng, width, labels)
        else:
            features = self._make_default_features(self.features, edges)
        boundaries = np.sort(rng.choice(self.n - 1, self.graphs - 1, replace=False))
        return self._make_dataset(
            edges, features, boundaries.searchsorted(np.arange(self.n)), labels
        )


class PowerLaw(GraphGenerator):
    """Chung and Lu's graph, whose degrees follow a power law. Edges may repeat or be loops."""

    exponent: float = Field(2.5, gt=1, description="P(degree = k) is about k ** -exponent.")

    def _draw_edges(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, None]:
        node_weights = (1.0 + rng.permutation(self.n)) ** (-1 / (self.exponent - 1))
        sources, targets = rng.choice(self.n, (2, count), p=node_weights / node_weights.sum())
        return sources, targets, None


class BlockModel(GraphGenerator):
    """Classes of equal size, which keep most edges inside and differ a little in their features."""

    classes: Count = Field(4, le=10**4)
    mixing: float = Field(0.3, ge=0, le=1, description="The fraction of edges that ignore classes.")
    signal: float = Field(1.0, ge=0, description="The typical norm of a class's mean features.")

    def _draw_edges(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        targets = rng.integers(self.n, size=count)
        target_classes = targets % self.classes
        same_class_sources = target_classes + self.classes * rng.integers(
            (self.n - 1 - target_classes) // self.classes + 1
        )
        sources = np.where(
            rng.random(count) < self.mixing, rng.integers(self.n, size=count), same_class_sources
        )
        permutation = rng.permutation(self.n)
        return permutation[sources], permutation[targets], np.argsort(permutation) % self.classes

    def _draw_features(self, rng: np.random.Generator, width: int, labels: Array | None) -> Array:
        means = rng.normal(0, self.signal / width**0.5, (self.classes, width)).astype(self.dtype)
        return super()._draw_features(rng, width, labels) + means[labels]


GENERATORS: dict[str, type[Source]] = {"power_law": PowerLaw, "block_model": BlockModel}
