from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def tree_splitter(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm, {"histogram_tree": "HistogramTree"}, f"{__package__}.tree_splitter", "lightgbm"
    )
