"""The hooks of a built-in backend."""

from functools import partial
from importlib import import_module

from algorace import hookimpl
from algorace.hookspecs import Factory


class BuiltInPlugin:
    """Pairs each driver with one package's kernels, and imports only those asked for."""

    def __init__(self, package: str) -> None:
        self._package = package

    def _get_factory(self, problem: str, algorithm: str) -> Factory | None:
        drivers = import_module(f"{__package__}.{problem}")
        if algorithm not in drivers.DRIVERS:
            return None
        module, name = drivers.DRIVERS[algorithm]
        driver = getattr(import_module(f"{drivers.__name__}.{module}"), name)
        return partial(driver, import_module(f"{self._package}.{problem}.{module}"))

    @hookimpl
    def sketch(self, algorithm: str) -> Factory | None:
        return self._get_factory("sketch", algorithm)

    @hookimpl
    def ann_index(self, algorithm: str) -> Factory | None:
        return self._get_factory("ann_index", algorithm)

    @hookimpl
    def clusterer(self, algorithm: str) -> Factory | None:
        return self._get_factory("clusterer", algorithm)

    @hookimpl
    def tree_splitter(self, algorithm: str) -> Factory | None:
        return self._get_factory("tree_splitter", algorithm)

    @hookimpl
    def sgd_model(self, algorithm: str) -> Factory | None:
        return self._get_factory("sgd_model", algorithm)

    @hookimpl
    def gnn_layer(self, algorithm: str) -> Factory | None:
        return self._get_factory("gnn_layer", algorithm)
