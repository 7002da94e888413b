"""oneDAL's k-means."""

from typing import Any

from sklearnex import cluster

from algorace_backends.peers.sklearn import clusterer


class KMeans(clusterer.KMeans):
    def _create_model(self, **options: Any) -> Any:
        return cluster.KMeans(**options, n_jobs=self._params.threads)
