from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def clusterer(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"kmeans": "KMeans"}, f"{__package__}.clusterer", "scikit-learn")
