"""scikit-learn's k-means with Elkan's bounds."""

from typing import Any

from algorace_backends.peers.sklearn import clusterer


class KMeans(clusterer.KMeans):
    def _create_model(self, **options: Any) -> Any:
        return super()._create_model(**options, algorithm="elkan")
