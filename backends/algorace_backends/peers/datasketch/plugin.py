from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory


@hookimpl
def sketch(algorithm: str) -> Factory | None:
    return load_factory(algorithm, {"minhash": "MinHash"}, f"{__package__}.sketch", "datasketch")
