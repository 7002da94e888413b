"""scikit-learn's k-means, Gaussian mixture and spectral clustering, from the shared starts."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import cluster, config_context, metrics, mixture, neighbors

from algorace.errors import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.clusterer.embedding import make_undirected
from algorace_problems.clusterer.params import KMeansParams, MixtureParams, SpectralParams
from algorace_problems.clusterer.seeding import starting_centers
from algorace_problems.clusterer.validation import Floats, is_graph


@contextmanager
def _skip_validation() -> Iterator[None]:
    with config_context(assume_finite=True), warnings.catch_warnings(action="ignore"):
        yield


class KMeans:
    def __init__(self, params: KMeansParams) -> None:
        self._params = params

    def _create_model(self, **options: Any) -> Any:
        return cluster.KMeans(**options)

    def _run(self, points: NDArray[Any], weights: Floats | None, run: int) -> Any:
        params = self._params
        start = starting_centers(params, points, weights, run)
        model = self._create_model(
            n_clusters=params.k, init=start, n_init=1, max_iter=params.max_iter, tol=params.tol
        )
        return model.fit(points, None, weights)

    def fit(self, points: NDArray[Any], weights: Floats | None = None) -> None:
        validate_sparse(points, "points")
        if not self._params.max_iter:
            raise Unsupported("scikit-learn's k-means makes at least one update")
        with _skip_validation():
            runs = (self._run(points, weights, run) for run in range(self._params.restarts))
            best = min(runs, key=lambda model: model.inertia_)
        self.centers, self.labels, self.cost = best.cluster_centers_, best.labels_, best.inertia_


class _RecordingMixture(mixture.GaussianMixture):  # type: ignore[misc]
    """Keeps the likelihood that `fit_predict` computes, for which `score` makes another pass."""

    def _e_step(self, *arguments: Any, **options: Any) -> Any:
        found = super()._e_step(*arguments, **options)
        self.likelihood = float(found[0])
        return found


class Mixture:
    def __init__(self, params: MixtureParams) -> None:
        self._params = params

    def _compute_initial_means(self, points: Floats) -> tuple[Floats, float]:
        """The first means, and the variance about them."""
        params, seeding = self._params, self._params.get_initial_kmeans_params()
        if params.init == "kmeans":
            first = KMeans(seeding)
            first.fit(points)
            return first.centers, min(1, first.cost / points.size + params.ridge)
        means = starting_centers(seeding, points)
        if not isinstance(params.init, str):
            return means, 1
        nearest = metrics.pairwise_distances_argmin(points - means[0], means - means[0])
        return means, min(1, np.square(points - means[nearest]).mean() + params.ridge)

    def fit(self, points: NDArray[Any], weights: Floats | None = None) -> None:
        validate_sparse(points, "points")
        if weights is not None:
            raise Unsupported("scikit-learn's mixtures take no weights")
        params, points = self._params, points.astype(np.float64, copy=False)
        if len(points) < 2:
            raise Unsupported("scikit-learn's mixtures need two points")
        means, variance = self._compute_initial_means(points)
        model = _RecordingMixture(
            params.k,
            tol=params.tol,
            reg_covar=params.ridge,
            max_iter=params.max_iter,
            means_init=means,
            weights_init=np.full(params.k, 1 / params.k),
            precisions_init=np.tile(np.eye(points.shape[1]) / variance, (params.k, 1, 1)),
        )
        with _skip_validation():
            self.labels = model.fit_predict(points)
        self.centers, self.mixing = model.means_, model.weights_
        self.covariances, self.cost = model.covariances_, -model.likelihood * len(points)


class Spectral:
    own_method = True
    """It scales the eigenvectors' rows by degree, and not to unit length."""

    def __init__(self, params: SpectralParams) -> None:
        self._params = params

    def fit(self, points: Any) -> None:
        validate_sparse(points, "points")
        params, count = self._params, points.shape[0]
        if params.k >= count - 1:
            raise Unsupported("scikit-learn's eigensolver needs more points than k + 1")
        if not is_graph(points):
            links = min(params.neighbours, count - 1)
            centred = points - points.mean(axis=0, dtype=np.float64)
            points = neighbors.kneighbors_graph(centred, links, n_jobs=params.threads)
        graph = make_undirected(points)
        if not graph.sum(axis=1).all():
            raise Unsupported("scikit-learn's Laplacian needs an edge at every node")
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        with _skip_validation():
            self.labels = cluster.spectral_clustering(
                graph, n_clusters=params.k, n_init=params.restarts, random_state=params.seed % 2**32
            )
