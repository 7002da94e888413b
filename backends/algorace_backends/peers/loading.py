"""Importing a peer's adapter on demand."""

from collections.abc import Mapping

from algorace import require
from algorace.hookspecs import Factory


def load_factory(
    algorithm: str, classes: Mapping[str, str], module: str, package: str
) -> Factory | None:
    """Look up `algorithm` among the `classes` of an adapter `module`, which needs `package`."""
    if algorithm not in classes:
        return None
    factory: Factory = getattr(require(module, package), classes[algorithm])
    return factory
