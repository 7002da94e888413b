from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.offering import offer


@hookimpl
def ann_index(algorithm: str) -> Factory | None:
    return offer(algorithm, {"exact": "Exact"}, f"{__package__}.ann_index", "faiss-cpu")
