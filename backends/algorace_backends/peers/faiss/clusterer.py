"""Faiss's k-means, in float32, on all the points and from the shared initial centers.

SuperKMeans is not used: it accepts neither initial centers nor weights.
"""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from algorace.errors import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_backends.peers.faiss.settings import set_blas_threshold
from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.seeding import starting_centers
from algorace_problems.clusterer.validation import Floats


class KMeans:
    def __init__(self, params: KMeansParams) -> None:
        if params.tol:
            raise Unsupported("Faiss has no tolerance on the centres' movement")
        self._params = params
        faiss.omp_set_num_threads(params.threads)

    def _run(self, rows: NDArray[Any], weights: Floats | None, start: Floats) -> Any:
        model = faiss.Kmeans(
            rows.shape[1],
            self._params.k,
            niter=self._params.max_iter,
            min_points_per_centroid=1,
            # By default it keeps a sample of 256 points for each centre.
            max_points_per_centroid=len(rows),
        )
        set_blas_threshold(rows.shape[1])
        weights_f32 = None if weights is None else weights.astype(np.float32)
        model.train(rows, weights_f32, start.astype(np.float32))
        if model.iteration_stats and model.iteration_stats[-1]["nsplit"]:
            raise Unsupported("Faiss ended by splitting a cluster, so its centres are not means")
        squares, labels = model.assign(rows)
        cost = squares.sum(dtype=np.float64) if weights is None else weights @ squares
        return float(cost), model.centroids, labels

    def fit(self, points: NDArray[Any], weights: Floats | None = None) -> None:
        validate_sparse(points, "points")
        params = self._params
        if len(points) == params.k:
            raise Unsupported("with as many centres as points, Faiss ignores its start")
        # Single precision loses too many digits to an offset.
        origin = points[:: max(1, len(points) // 1024)].mean(axis=0)
        rows = np.subtract(points, origin, out=np.empty(points.shape, np.float32))
        starts = (starting_centers(params, points, weights, run) for run in range(params.restarts))
        runs = (self._run(rows, weights, start - origin) for start in starts)
        self.cost, centers, self.labels = min(runs, key=lambda run: run[0])
        self.centers = centers + origin.astype(np.float64)
