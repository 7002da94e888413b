from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def ann_index(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm, {"exact": "Exact", "graph": "Graph"}, f"{__package__}.ann_index", "faiss-cpu"
    )


@hookimpl
def clusterer(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"kmeans": "KMeans"}, f"{__package__}.clusterer", "faiss-cpu")
