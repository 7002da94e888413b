"""Race implementations of one algorithm: which is fastest, by how much, and do they agree?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from algorace.api import race, run
    from algorace.errors import AlgoraceError, InputError, Unavailable, Unsupported, require
    from algorace.hookspecs import hookimpl, hookspec
    from algorace.implementation import Implementation
    from algorace.plugins.creation import create
    from algorace.reporting.run import Run, open_run

__all__ = [
    "AlgoraceError",
    "Implementation",
    "InputError",
    "Run",
    "Unavailable",
    "Unsupported",
    "create",
    "hookimpl",
    "hookspec",
    "open_run",
    "race",
    "require",
    "run",
]

# Imported on first use, so that `algorace --help` and every worker import only what they use.
_MODULES = {
    "AlgoraceError": "errors",
    "Implementation": "implementation",
    "InputError": "errors",
    "Run": "reporting.run",
    "Unavailable": "errors",
    "Unsupported": "errors",
    "create": "plugins.creation",
    "hookimpl": "hookspecs",
    "hookspec": "hookspecs",
    "open_run": "reporting.run",
    "race": "api",
    "require": "errors",
    "run": "api",
}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'algorace' has no attribute {name!r}")
        return getattr(import_module(f"algorace.{_MODULES[name]}"), name)
