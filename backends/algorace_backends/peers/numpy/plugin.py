from algorace import hookimpl
from algorace.hookspecs import Factory
from algorace_backends.peers.loading import load_factory

SKETCHES = {
    "count_min": "CountMin",
    "count_median": "CountMedian",
    "simple_count": "SimpleCount",
    "minhash": "MinHash",
}


@hookimpl
def sketch(algorithm: str) -> Factory | None:
    return load_factory(algorithm, SKETCHES, f"{__package__}.sketch", "numpy")
