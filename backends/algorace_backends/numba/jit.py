"""Compiling kernels, with a cache that cannot go stale."""

import fcntl
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.runtime.nrt import rtsys
from numba.extending import is_jitted
from platformdirs import user_cache_path

from algorace.digests import digest_file, digest_json

# These two vectorise sums and fuse multiply-adds. Full fastmath would also break tests for NaN.
VECTOR_MATH = {"reassoc", "contract"}

_config: Any = numba.config
_DEFAULT_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@cache
def _get_cache_directory(package: Path) -> Path:
    """numba misses an edit to a helper in another file, so key on every source of a kernel.

    Those are its problem's package and drivers, `simd`, and the modules beside this one.
    """
    root = Path(__file__).parent
    directories = package, root.parent / "drivers" / package.name, root / "simd", root
    sources = sorted(path for directory in directories for path in directory.glob("*.py"))
    key = digest_json([numba.__version__, *map(digest_file, sources)])
    cache_root = Path(_config.CACHE_DIR or user_cache_path("algorace") / "numba")
    directory = cache_root / f"{package.name}-{key}"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "lock").touch()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="algorace-numba-"))
    return directory


def _list_constants(namespace: Mapping[str, Any]) -> list[str]:
    return sorted(
        f"{name}={value!r}"
        for name, value in namespace.items()
        if isinstance(value, int | float | np.number)
    )


@cache
def _digest_constants(module_name: str) -> str:
    """Digest the numbers that a module's kernels can freeze, which may come from any package.

    These are its globals, those of the algorace modules that it imports, and those of the modules
    of the helpers that it imports.
    """
    namespace = vars(sys.modules[module_name])
    constants = _list_constants(namespace)
    for value in namespace.values():
        if isinstance(value, ModuleType) and value.__name__.startswith("algorace"):
            constants += _list_constants(vars(value))
        elif is_jitted(value) and value.py_func.__module__ != module_name:
            constants.append(_digest_constants(value.py_func.__module__))
    return digest_json(constants)


def _add_file_lock(method: Callable[..., Any], lock_path: Path) -> Callable[..., Any]:
    def call_locked(*arguments: Any) -> Any:
        with lock_path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            return method(*arguments)

    return call_locked


def _adapt_cache(function_cache: Any, lock_path: Path) -> None:
    # numba's cache takes no lock, and two writers can swap each other's signatures. Compiling is
    # outside the lock, so that processes compile at once and no wait counts as compile time.
    files = function_cache._cache_file
    files.load = _add_file_lock(files.load, lock_path)
    files.save = _add_file_lock(files.save, lock_path)

    def load_overload(signature: Any, context: Any) -> Any:
        """numba's method first imports all its typing and lowering rules, and `scipy.linalg`.

        That is most of the time of a cache hit, which needs only the runtime's symbols. After a
        miss, the compiler imports them itself.
        """
        rtsys.initialize(context)
        return function_cache._load_overload(signature, context)

    function_cache.load_overload = load_overload


def kernel[KernelT: Callable[..., Any]](**options: Any) -> Callable[[KernelT], KernelT]:
    """`numba.njit` for a hot loop: cached, without the GIL, and with no checks on division."""

    def decorate(function: KernelT) -> KernelT:
        directory = _get_cache_directory(Path(function.__code__.co_filename).parent)
        previous = _config.CACHE_DIR
        _config.CACHE_DIR = str(directory / _digest_constants(function.__module__))
        try:
            compiled = numba.njit(**_DEFAULT_OPTIONS, **options)(function)
        finally:
            _config.CACHE_DIR = previous
        _adapt_cache(compiled._cache, directory / "lock")
        # numba would pickle the function itself, and another process would compile it uncached.
        compiled.__reduce_ex__ = lambda _protocol: function.__qualname__
        return cast(KernelT, compiled)

    return decorate


def helper[KernelT: Callable[..., Any]](**options: Any) -> Callable[[KernelT], KernelT]:
    """A kernel that only other kernels call, and that allocates nothing.

    Without reference counts or wrappers it compiles faster, and takes tuples of arrays for free.
    """
    return kernel(_nrt=False, no_cpython_wrapper=True, **options)
