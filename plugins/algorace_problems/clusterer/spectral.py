"""Validation of spectral clustering."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from algorace.errors import InputError
from algorace.problem import Metrics, Mismatch, Output, Quality, Source, Trial, expect_all
from algorace_problems.clusterer import protocols
from algorace_problems.clusterer.clusterer import Clusterer, compute_label_metrics
from algorace_problems.clusterer.data import Communities
from algorace_problems.clusterer.dataset import Dataset
from algorace_problems.clusterer.embedding import (
    MAX_KD_TREE_DIMENSIONS,
    build_neighbour_graph,
    compute_eigenspace,
    label_components,
    make_undirected,
    normalise_rows,
)
from algorace_problems.clusterer.files import GraphFile
from algorace_problems.clusterer.lloyd import kmeans
from algorace_problems.clusterer.params import SpectralParams
from algorace_problems.clusterer.partitions import align_labels, validate_labels
from algorace_problems.clusterer.replay import FLOAT32_EPSILON, Replay
from algorace_problems.clusterer.validation import is_graph

BATCH_VALUES = 2**21
EIGENVALUE_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class _Graph:
    edges: Any
    tied: bool
    """Whether some point's farthest neighbour ties with the next nearest point."""


def _find_nearest(points: Any, count: int) -> tuple[Any, Any]:
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist

    if points.shape[1] <= MAX_KD_TREE_DIMENSIONS:
        return KDTree(points).query(points, range(1, count + 1))
    batch_size, distances, ids = max(1, BATCH_VALUES // len(points)), [], []
    for start in range(0, len(points), batch_size):
        all_distances = cdist(points[start : start + batch_size], points)
        ids.append(np.argpartition(all_distances, range(count), axis=1)[:, :count].copy())
        distances.append(np.take_along_axis(all_distances, ids[-1], axis=1))
    return np.vstack(distances), np.vstack(ids)


def _build_graph(data: Dataset, neighbours: int) -> _Graph:
    if is_graph(data.points):
        return _Graph(make_undirected(data.points), tied=False)
    width = min(neighbours + 1, len(data))
    distances, ids = _find_nearest(data.points.astype(np.float64), min(width + 1, len(data)))
    tie_factor = 1 - (4 * FLOAT32_EPSILON if data.points.dtype == np.float32 else 1e-12)
    tied = width < len(data) and (distances[:, -2] >= tie_factor * distances[:, -1]).any()
    return _Graph(build_neighbour_graph(ids[:, :width]), bool(tied))


def _find_divergence(data: Dataset, params: SpectralParams) -> str | None:
    graph, k = data.compute_cached(_build_graph, params.neighbours), params.k
    if graph.tied:
        return "a point's last neighbour ties with the next"
    values = compute_eigenspace(graph.edges, min(k + 1, len(data)), params.seed)[0]
    if k < len(data) and values[k] - values[k - 1] < EIGENVALUE_TIE_TOLERANCE:
        return f"eigenvalues {k} and {k + 1} are equal, so the eigenspace is not unique"
    replay, rows = Replay(1e-10), normalise_rows(compute_eigenspace(graph.edges, k, params.seed)[1])
    kmeans(
        replay.make_assigner, rows, np.ones(len(rows)), params.get_kmeans_params(params.restarts)
    )
    return replay.divergence


class Spectral(Clusterer[SpectralParams]):
    """k-means on the normalised rows of the graph Laplacian's lowest eigenvectors."""

    name = "spectral"
    protocol = protocols.Partitioner
    params = SpectralParams
    output_names = ("labels",)
    generators: ClassVar[Mapping[str, type[Source]]] = {
        **Clusterer.generators,
        "communities": Communities,
    }
    readers: ClassVar[Mapping[str, type[Source]]] = {**Clusterer.readers, "graph": GraphFile}
    quality = Quality("cut", higher_is_better=False, relative_margin=0.1, absolute_margin=0.002)

    def admit(self, trial: Trial[Dataset, SpectralParams]) -> None:
        super().admit(trial)
        if trial.inputs.weights is not None:
            raise InputError("spectral clustering takes weights on a graph's edges, not on points")

    def assess(self, trial: Trial[Dataset, SpectralParams], output: Output) -> Metrics:
        """`cut` is the mean fraction of a cluster's edge weight that leaves the cluster."""
        data, k = trial.inputs, trial.params.k
        labels = validate_labels(output["labels"], len(data), k)
        graph = data.compute_cached(_build_graph, trial.params.neighbours)
        component_labels, sizes = label_components(graph.edges), np.bincount(labels, minlength=k)
        if component_labels.max() + 1 >= k and not graph.tied:
            component_clusters = labels[np.unique(component_labels, return_index=True)[1]][
                component_labels
            ]
            expect_all(
                "labels",
                labels == component_clusters,
                component_clusters,
                labels,
                "its connected component's,",
            )
            expect_all("the size of cluster", sizes > 0, 1, sizes, "at least")
        edges = graph.edges.tocoo()
        source_clusters = labels[edges.row]
        volumes = np.bincount(source_clusters, edges.data, k)
        cut_weights = np.bincount(
            source_clusters, edges.data * (source_clusters != labels[edges.col]), k
        )
        # An empty cluster counts as fully cut, so that it cannot lower the mean.
        cut_fractions = np.where(sizes > 0, cut_weights / np.where(volumes > 0, volumes, 1), 1)
        return {"cut": float(cut_fractions.mean()), **compute_label_metrics(data, labels)}

    def compare(
        self, trial: Trial[Dataset, SpectralParams], expected: Output, actual: Output
    ) -> float:
        labels = validate_labels(actual["labels"], len(trial.inputs), trial.params.k)
        labels = align_labels(labels, expected["labels"])
        expect_all("labels", labels == expected["labels"], expected["labels"], labels)
        return 0.0

    def excuse(
        self, trial: Trial[Dataset, SpectralParams], expected: Output, actual: Output
    ) -> str | None:
        return trial.inputs.compute_cached(_find_divergence, trial.params)

    def check_floor(
        self, trial: Trial[Dataset, SpectralParams], expected: Metrics, actual: Metrics
    ) -> None:
        if actual["cut"] > (max_cut := 1.5 * expected["cut"] + 0.05):
            raise Mismatch("cut", f"at most {max_cut:.4g}", actual["cut"])
