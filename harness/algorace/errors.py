"""The public exceptions, and the import of optional dependencies."""

import re
import sys
from importlib import import_module
from types import ModuleType

from algorace_worker.errors import (
    AlgoraceError,
    InputError,
    PluginError,
    Unavailable,
    Unsupported,
    format_unknown_name,
)

__all__ = [
    "AlgoraceError",
    "InputError",
    "PluginError",
    "Unavailable",
    "Unsupported",
    "format_unknown_name",
    "require",
]


def require(module: str, package: str | None = None) -> ModuleType:
    """Import a backend's optional dependency.

    Args:
        module: The module to import, such as "faiss".
        package: The requirement that installs it, such as "faiss-cpu". The default is the top-level
            package of `module`.

    Returns:
        The module.

    Raises:
        Unavailable: The module is not installed. The message gives the install command.
        ModuleNotFoundError: The missing module belongs to the caller's package, or `package` is
            installed and fails to import. Installing `package` would fix neither.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        missing_package = (error.name or "").partition(".")[0]
        caller_package = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        package = package or module.partition(".")[0]
        if missing_package == caller_package or _is_installed(package):
            raise
        raise make_unavailable_error(error, package) from error


def _is_installed(requirement: str) -> bool:
    from importlib import metadata

    # Only a plain distribution name can be looked up, not an extra or a list of packages.
    is_single_name = re.fullmatch(r"[\w.-]+", requirement)
    return bool(is_single_name) and any(metadata.distributions(name=requirement))


def make_unavailable_error(error: ModuleNotFoundError, package: str) -> Unavailable:
    return Unavailable(f"{error}; install it with: pip install {package}")
