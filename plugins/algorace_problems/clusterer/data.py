"""Generated points and graphs."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from algorace.problem import Count, Source, Workspace
from algorace_problems.clusterer.dataset import Dataset, FloatType

MAX_VALUES = 2**31
BATCH_VALUES = 2**16


class Blobs(Source):
    """Isotropic Gaussian clusters of unit variance."""

    n: Count = 1000
    dimensions: Count = 2
    clusters: int = Field(8, ge=1, le=2**16)
    separation: float = Field(5, ge=0, description="The standard deviation of the centres.")
    offset: float = Field(0, description="Added to every coordinate.")
    weighted: bool = False
    dtype: FloatType = "float64"

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if max(self.n, self.clusters) * self.dimensions > MAX_VALUES:
            raise ValueError(f"`n * dimensions` is past the limit of {MAX_VALUES:,}")
        return self

    def load(self, workspace: Workspace) -> Dataset:
        rng = np.random.default_rng(self.seed)
        centers = rng.normal(self.offset, self.separation, (self.clusters, self.dimensions))
        truth = rng.integers(self.clusters, size=self.n)
        points = np.empty((self.n, self.dimensions), self.dtype)
        batch_size = BATCH_VALUES // self.dimensions + 1
        for start in range(0, self.n, batch_size):
            means = centers[truth[start : start + batch_size]]
            points[start : start + batch_size] = rng.standard_normal(means.shape) + means
        weights = rng.exponential(size=self.n) if self.weighted else None
        return Dataset(points, weights, truth)


class ThreeGaussians(Source):
    """The mixture of Caramanis and Sanghavi's exercise on k-means and EM (UT Austin, EE381V)."""

    n: int = Field(300, ge=1, le=MAX_VALUES // 2)
    variance: float = Field(2, gt=0)
    dtype: FloatType = "float64"

    def load(self, workspace: Workspace) -> Dataset:
        means = np.array([[5, 5], [10, 20], [16, 8]])
        shapes = np.array([np.eye(2), 1.2 * np.eye(2), [[0.28, 0.42], [0.42, 1.4]]])
        rng = np.random.default_rng(self.seed)
        truth = rng.integers(3, size=self.n)
        factors = np.linalg.cholesky(self.variance * shapes)[truth]
        noise = np.einsum("nij,nj->ni", factors, rng.standard_normal((self.n, 2)))
        return Dataset((means[truth] + noise).astype(self.dtype, copy=False), true_labels=truth)


class Rings(Source):
    """Concentric circles, one unit apart, which k-means cannot separate."""

    n: int = Field(1000, ge=1, le=MAX_VALUES // 2)
    clusters: Count = 3
    noise: float = Field(0.1, ge=0)
    dtype: FloatType = "float64"

    def load(self, workspace: Workspace) -> Dataset:
        rng = np.random.default_rng(self.seed)
        truth = rng.integers(self.clusters, size=self.n)
        complex_points = np.exp(2j * np.pi * rng.random(self.n)) * rng.normal(truth + 1, self.noise)
        points = np.column_stack([complex_points.real, complex_points.imag])
        return Dataset(points.astype(self.dtype, copy=False), true_labels=truth)


class Communities(Source):
    """A graph in which most of each node's edges stay within its community."""

    n: int = Field(1000, ge=1, le=2**24)
    clusters: Count = 4
    degree: int = Field(10, ge=1, le=128, description="Outgoing edges for each node.")
    mixing: float = Field(0.1, ge=0, le=1, description="The fraction of edges with random targets.")

    def load(self, workspace: Workspace) -> Dataset:
        from scipy import sparse

        rng = np.random.default_rng(self.seed)
        sources = np.arange(self.n).repeat(self.degree)
        groups = sources % self.clusters
        internal_targets = groups + self.clusters * rng.integers(
            -((groups - self.n) // self.clusters)
        )
        random_targets = rng.integers(self.n, size=len(sources))
        targets = np.where(rng.random(len(sources)) < self.mixing, random_targets, internal_targets)
        graph = sparse.csr_array((np.ones(len(sources)), (targets, sources)), (self.n, self.n))
        graph.data[:] = 1
        return Dataset(graph, true_labels=np.arange(self.n) % self.clusters)
