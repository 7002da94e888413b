from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def ann_index(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"exact": "Exact"}, f"{__package__}.ann_index", "scipy")


@hookimpl
def gnn_layer(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm, {"aggregate": "Aggregate", "pool": "Pool"}, f"{__package__}.gnn_layer", "scipy"
    )
