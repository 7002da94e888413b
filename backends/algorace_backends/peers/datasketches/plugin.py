from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.offering import offer


@hookimpl
def sketch(algorithm: str) -> Factory | None:
    return offer(algorithm, {"count_min": "CountMin"}, f"{__package__}.sketch", "datasketches")
