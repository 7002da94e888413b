"""Pickling a script's functions by value, and digesting the code that they run."""

import functools
import io
import sys
import types
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from types import CodeType, FunctionType
from typing import Any, TypeAliasType

import cloudpickle
import xxhash

from algorace_worker.loader import import_extension


def _quote_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    attributes = (
        "__module__",
        "__name__",
        "__qualname__",
        "__defaults__",
        "__kwdefaults__",
        "__dict__",
    )
    for name in attributes:
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    return copy


def _register_implementations(dispatcher: Any, registry: Mapping[type, Any]) -> None:
    for cls, implementation in registry.items():
        dispatcher.register(cls, implementation)


def _return_value(value: Any) -> Any:
    return value


def _reduce_by_extension_path(value: Any) -> Any:
    """pyximport and `%%cython` build modules outside `sys.path`, so pickle their paths."""
    if isinstance(value, types.ModuleType):
        spec = value.__spec__
        if spec is None or "." in spec.name or not str(spec.origin).endswith((".so", ".pyx")):
            return None
        importable_spec = PathFinder.find_spec(spec.name)
        # pyximport gives the source as the origin, and the library as the file.
        path = next((p for p in (value.__file__, spec.origin) if p and p.endswith(".so")), None)
        if path is None or (importable_spec and importable_spec.origin == path):
            return None
        return import_extension, (spec.name, path)
    is_cython_function = type(value).__name__.startswith(("cython_function", "fused_cython"))
    if not (is_cython_function or isinstance(value, type | types.BuiltinFunctionType)):
        return None
    name, module = value.__name__, sys.modules.get(value.__module__ or "")
    if module and _reduce_by_extension_path(module) and getattr(module, name, None) is value:
        return getattr, (module, name)
    return None


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Handles objects that cloudpickle rejects, or pickles by a name that workers cannot import."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is getattr(types, "LazyImportType", None):
            return _return_value, (value.resolve(),)
        if reduced := _reduce_by_extension_path(value):
            return reduced
        if isinstance(value, functools._lru_cache_wrapper):
            return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
        if isinstance(value, functools.singledispatchmethod):
            registry = dict(value.dispatcher.registry)
            return type(value), (value.func,), registry, None, None, _register_implementations
        # An unresolved annotation holds whole namespaces, not all of which can be sent.
        if isinstance(value, ForwardRef):
            return ForwardRef, (value.__forward_arg__,)
        # A worker could not look up a script's `type` statement, whose value may be unresolved.
        if isinstance(value, TypeAliasType) and value.__module__ == "__main__":
            return ForwardRef, (value.__name__,)
        try:
            reduced = super().reducer_override(value)
        except NameError, ImportError:
            # cloudpickle evaluates annotations, which may name what only type checkers import.
            return super().reducer_override(_quote_annotations(value))
        is_dispatcher = isinstance(value, FunctionType) and "dispatch" in vars(value)
        if is_dispatcher and reduced is not NotImplemented and "registry" in vars(value):
            registry = dict(value.registry)
            default = (registry.pop(object),)
            return (
                functools.singledispatch,
                default,
                registry,
                None,
                None,
                _register_implementations,
            )
        return reduced


class _DigestPickler(FunctionPickler):
    """Leaves out what differs between two executions of one script. It cannot be unpickled."""

    def persistent_id(self, value: Any) -> Any:
        # The order of a set depends on the hash seed.
        if type(value) in (set, frozenset):
            return sorted(map(digest_function, value))
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            signature = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
            names = value.co_names, value.co_varnames, value.co_freevars
            code = value.co_code, value.co_exceptiontable, value.co_consts, value.co_flags
            return _return_value, (signature, names, code)
        dispatchers = sys.modules.get("numba.core.dispatcher")
        if dispatchers and isinstance(value, dispatchers.Dispatcher):
            return _return_value, (value.py_func, value.targetoptions, value.locals)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or len(reduced) < 3:
            return reduced
        # cloudpickle gives a class a random tracking id, and a function its script's path.
        if isinstance(value, type):
            attributes = {k: v for k, v in reduced[2][0].items() if k != "__firstlineno__"}
            return _return_value, (value.__qualname__, value.__bases__), attributes
        if isinstance(value, FunctionType) and reduced[0] is not functools.singledispatch:
            state = {k: v for k, v in reduced[2][1].items() if k != "_cloudpickle_submodules"}
            state["__globals__"] = sorted(state["__globals__"].items())
            return _return_value, (value.__code__,), (reduced[2][0], state)
        return reduced


def digest_function(function: Callable[..., Any]) -> str:
    """Changes with the function's code, and with any helper, class or value that it captures."""
    file = io.BytesIO()
    _DigestPickler(file).dump(function)
    return xxhash.xxh3_128_hexdigest(file.getvalue())
