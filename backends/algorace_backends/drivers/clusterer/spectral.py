"""Spectral clustering: a graph, its Laplacian's lowest eigenvectors, and k-means on their rows."""

from typing import Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from algorace_backends.drivers.ann_index import exact
from algorace_backends.drivers.clusterer import kmeans
from algorace_backends.drivers.sparse import validate_sparse
from algorace_backends.drivers.threads import split_range
from algorace_problems.ann_index.params import ExactParams
from algorace_problems.clusterer import embedding, lloyd
from algorace_problems.clusterer.embedding import (
    build_neighbour_graph,
    compute_eigenspace,
    make_undirected,
    normalise_rows,
)
from algorace_problems.clusterer.params import SpectralParams
from algorace_problems.clusterer.validation import check_shape, is_graph

GRAIN_QUERIES = 700


class Kernels(kmeans.Kernels, exact.Kernels, Protocol):
    pass


class Spectral:
    def __init__(self, kernels: Kernels, params: SpectralParams) -> None:
        self._kernels, self.params = kernels, params

    def _build_graph(self, points: Any) -> Any:
        if is_graph(points):
            validate_sparse(points, "points")
            check_shape(self.params, points.shape)
            return make_undirected(points)
        rows = kmeans.as_points(points)
        check_shape(self.params, rows.shape)
        count, threads = min(self.params.neighbours + 1, len(rows)), self.params.threads
        if rows.shape[1] <= embedding.MAX_KD_TREE_DIMENSIONS:
            workers = len(split_range(len(rows), threads, GRAIN_QUERIES))
            nearest = KDTree(rows).query(rows, range(1, count + 1), workers=workers)[1]
            return build_neighbour_graph(nearest)
        index = exact.Exact(self._kernels, ExactParams(threads=threads))
        index.build(rows)
        return build_neighbour_graph(index.query(rows, count)[0])

    def fit(self, points: Any, weights: None = None) -> None:
        """`points` is a dense matrix of points, or a graph's sparse adjacency matrix."""
        if weights is not None:
            raise ValueError("spectral clustering takes weights on a graph's edges, not on points")
        params = self.params
        self.eigenvalues, self.eigenvectors = compute_eigenspace(
            self._build_graph(points), params.k, params.seed
        )
        rows, inner = normalise_rows(self.eigenvectors), params.get_kmeans_params(params.restarts)
        found = lloyd.kmeans(self._kernels.make_assigner, rows, np.ones(len(rows)), inner)
        self.labels = found.labels
