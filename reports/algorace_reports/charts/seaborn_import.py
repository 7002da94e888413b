"""Importing seaborn without the parts of SciPy that none of our charts needs.

seaborn imports `scipy.stats` and `scipy.cluster` for one name each, which takes a third of the time
of a small report. It gets proxies for them, which import the real modules on first use.
"""

import pkgutil
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _LazyAttribute:
    def __init__(self, path: str) -> None:
        self._path = path

    def _resolve(self) -> Any:
        return pkgutil.resolve_name(self._path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._resolve(), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._resolve()(*arguments, **keywords)


def import_seaborn() -> None:
    stubs = {}
    for module_name, name in (("scipy.stats", "gaussian_kde"), ("scipy.cluster", "hierarchy")):
        if module_name not in sys.modules:
            stubs[module_name] = ModuleType(module_name)
            setattr(stubs[module_name], name, _LazyAttribute(f"{module_name}.{name}"))
    sys.modules.update(stubs)
    try:
        import_module("seaborn")
    finally:
        for module_name in stubs:
            del sys.modules[module_name]
