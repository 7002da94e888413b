from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def ann_index(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"exact": "Exact"}, f"{__package__}.ann_index", "scikit-learn")


@hookimpl
def clusterer(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm,
        {"kmeans": "KMeans", "gmm": "Mixture", "spectral": "Spectral"},
        f"{__package__}.clusterer",
        "scikit-learn",
    )


@hookimpl
def tree_splitter(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"tree": "Tree"}, f"{__package__}.tree_splitter", "scikit-learn")


@hookimpl
def sgd_model(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm, {"logistic": "Logistic"}, f"{__package__}.sgd_model", "scikit-learn"
    )
