from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.offering import offer


@hookimpl
def sketch(algorithm: str) -> Factory | None:
    return offer(algorithm, {"minhash": "MinHash"}, f"{__package__}.sketch", "rensa")
