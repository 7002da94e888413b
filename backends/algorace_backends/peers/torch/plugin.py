from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def sgd_model(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm, {"kalman": "Kalman", "rnn": "Rnn"}, f"{__package__}.sgd_model", "torch"
    )


@hookimpl
def gnn_layer(algorithm: str) -> Factory | None:
    return load_factory(
        algorithm,
        {"aggregate": "Aggregate", "gcn": "Gcn", "sage": "Sage", "gat": "Gat", "pool": "Pool"},
        f"{__package__}.gnn_layer",
        "torch",
    )
