"""Completing lazy and asynchronous results, so that all their work is inside the timed region.

A worker inspects a phase's first results in full. If they are eager, it times the bare call.
Libraries are recognized by the names of their classes, and are never imported.
"""

from __future__ import annotations

import copy
import io
import itertools
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import is_dataclass
from time import perf_counter
from types import FunctionType, MethodType, ModuleType
from typing import Any

from algorace_worker.devices import list_synchronizers
from algorace_worker.event_loop import run_awaitable
from algorace_worker.inspection import (
    SCALAR_TYPES,
    allow_deep_recursion,
    cache_by_class,
    get_attributes,
    is_plain,
    list_base_names,
)
from algorace_worker.protocol import Completion

LARGE_CONTAINER_SIZE = 32
DOMINANT_CONVERSION_RATIO = 5
"""A conversion that takes this many times as long as the call holds the real work."""
MAX_INSTANCE_OBJECTS = 500
_EAGER_PACKAGES = frozenset({"numpy", "scipy", "pandas", "polars", "pyarrow", "torch", "cupy"})
_OPAQUE_TYPES = (
    *SCALAR_TYPES,
    *(type, ModuleType, FunctionType, MethodType, BaseException, io.IOBase),
    # These iterators need never end.
    *(itertools.count, itertools.cycle, itertools.repeat),
)

Resolver = Callable[[Any], Any]


async def _drain_async_iterator(iterator: Any) -> list[Any]:
    return [item async for item in iterator]


def _wait_for_jax_array(array: Any) -> Any:
    return array if array.is_deleted() else array.block_until_ready()


def _compute_dask_collection(value: Any) -> Any:
    return value if value.__dask_graph__() is None else value.compute()


@cache_by_class
def _find_waiter(cls: type) -> Resolver | None:
    """A function that waits for work that has started. It leaves its argument usable."""
    base_names = list_base_names(cls)
    if hasattr(cls, "block_until_ready"):
        return _wait_for_jax_array
    if not base_names.isdisjoint({"concurrent.Future", "distributed.Future"}):
        return lambda future: future.result()
    if "multiprocessing.ApplyResult" in base_names:
        return lambda result: result.get()
    if "torch.Future" in base_names:
        return lambda future: future.wait()
    return None


@cache_by_class
def _find_resolver(cls: type) -> Resolver | None:
    """A function that does a lazy value's work, and returns what stands for it in the result."""
    if waiter := _find_waiter(cls):
        return waiter
    # Dask's collections have an `__await__` that works only on a cluster.
    if hasattr(cls, "__dask_graph__"):
        return _compute_dask_collection
    if hasattr(cls, "__await__"):
        return run_awaitable
    if hasattr(cls, "__anext__"):
        return lambda iterator: run_awaitable(_drain_async_iterator(iterator))
    if "polars.LazyFrame" in list_base_names(cls):
        return lambda frame: frame.collect()
    if "pyarrow.RecordBatchReader" in list_base_names(cls):
        return lambda reader: reader.read_all()
    return list if hasattr(cls, "__next__") else None


@cache_by_class
def _is_opaque(cls: type) -> bool:
    if issubclass(cls, _OPAQUE_TYPES):
        return True
    # SciPy's results, for example, are tuples and dicts.
    is_known = not list_base_names(cls).isdisjoint(_EAGER_PACKAGES)
    return is_known and not issubclass(cls, tuple | dict) and not _find_resolver(cls)


@cache_by_class
def _find_converter(cls: type) -> Resolver | None:
    """For a class that we do not know, the method of its own by which its value is read."""
    if hasattr(cls, "__array__"):
        return lambda value: value.__array__()
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return None
    if issubclass(cls, list | tuple | dict | set | frozenset) or is_dataclass(cls):
        return None
    if issubclass(cls, Mapping):
        return lambda value: list(value.items())
    if issubclass(cls, Sequence | Set):
        return list
    pickling_methods = ("__reduce__", "__reduce_ex__", "__getstate__")
    if any(isinstance(getattr(cls, name, None), FunctionType) for name in pickling_methods):
        return lambda value: value.__reduce_ex__(2)
    if isinstance(cls.__eq__, FunctionType):
        return lambda value: value == value
    return None


class _Walk:
    """One pass over a result. A container is copied only if something in it is replaced."""

    def __init__(self, completion: Completion | None) -> None:
        self._completion = completion
        self._visited: dict[int, tuple[Any, Any]] = {}
        self.lazy_count = 0
        self.has_lazy_in_large_container = False
        self.conversion_seconds: dict[type, float] = defaultdict(float)
        """Measured only without a `completion`, when the pass is an inspection."""

    def complete_value(self, value: Any) -> Any:
        cls = type(value)
        if _is_opaque(cls):
            return value
        if id(value) not in self._visited:
            # Holding the value keeps its id from being reused.
            self._visited[id(value)] = value, value
            self._visited[id(value)] = value, self._complete_unvisited(value, cls)
        return self._visited[id(value)][1]

    def _complete_unvisited(self, value: Any, cls: Any) -> Any:
        if resolver := _find_resolver(cls):
            self.lazy_count += 1
            return self.complete_value(resolver(value))
        if isinstance(value, list | tuple | dict | deque):
            return self._complete_container(value)
        if converter := _find_converter(cls):
            # Its methods rely on its attributes, so none is replaced.
            self.lazy_count += wait_for_attributes(value)
            self._convert_value(value, converter)
            return value
        attributes = get_attributes(value)
        completed = self._complete_container(attributes)
        if completed is attributes:
            return value
        duplicate = object.__new__(cls) if cls.__new__ is object.__new__ else copy.copy(value)
        for name, item in completed.items():
            object.__setattr__(duplicate, name, item)
        return duplicate

    def _complete_container(self, container: Any) -> Any:
        is_large = len(container) > LARGE_CONTAINER_SIZE
        may_skip = self._completion and not self._completion.scans_large_containers
        if is_large and (may_skip or is_plain(container)):
            return container
        lazy_count = self.lazy_count
        items = container.values() if isinstance(container, dict) else container
        completed = [self.complete_value(item) for item in items]
        self.has_lazy_in_large_container |= is_large and self.lazy_count > lazy_count
        if all(new is old for new, old in zip(completed, items, strict=True)):
            return container
        if isinstance(container, dict):
            duplicate = copy.copy(container)
            for key, item in zip(container, completed, strict=True):
                duplicate[key] = item
            return duplicate
        return tuple.__new__(type(container), completed) if isinstance(items, tuple) else completed

    def _convert_value(self, value: Any, converter: Resolver) -> None:
        if self._completion and type(value).__qualname__ not in self._completion.converted_types:
            return
        start = perf_counter()
        try:
            converter(value)
        except Exception:
            return  # Normalization reports it, if the value is compared this way.
        self.conversion_seconds[type(value)] += perf_counter() - start


def materialize(value: Any, completion: Completion | None = None) -> Any:
    """Return `value` with each lazy part, at any depth, replaced by its result.

    With a `completion` from `inspect_result`, parts that were eager then are not searched.
    """
    with allow_deep_recursion():
        return _Walk(completion).complete_value(value)


def wait_for_attributes(instance: object) -> bool:
    """Wait for the futures and JAX arrays that an instance holds. Returns whether it has any."""
    pending, has_waited = deque([instance]), False
    seen: set[int] = set()
    while pending and len(seen) < MAX_INSTANCE_OBJECTS:
        value = pending.popleft()
        cls = type(value)
        if _is_opaque(cls) or id(value) in seen:
            continue
        seen.add(id(value))
        if waiter := _find_waiter(cls):
            waiter(value)
            has_waited = True
        elif isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            pending.extend(itertools.islice(items, LARGE_CONTAINER_SIZE))
        else:
            pending.extend(get_attributes(value).values())
    return has_waited


def inspect_result(
    result: Any, instance: object, call_seconds: float
) -> tuple[Any, Completion, float]:
    """Complete a call's result, and the `instance` that the call changed.

    Returns the completed result, what later calls need, and the seconds that count as the call's.
    """
    start = perf_counter()
    synchronizers = list_synchronizers()
    for synchronize in synchronizers:
        synchronize()
    waits_for_instance = wait_for_attributes(instance)
    is_coroutine = hasattr(result, "__await__") and hasattr(result, "send")
    walk = _Walk(None)
    with allow_deep_recursion():
        completed = walk.complete_value(result)
    seconds = perf_counter() - start
    # A coroutine or a generator may have been the first to use the device.
    synchronizers = synchronizers or (list_synchronizers() if walk.lazy_count else [])
    work_seconds = call_seconds + seconds * bool(walk.lazy_count)
    converted_types = frozenset(
        cls.__qualname__
        for cls, conversion_seconds in walk.conversion_seconds.items()
        if hasattr(cls, "__array__")
        or conversion_seconds > DOMINANT_CONVERSION_RATIO * work_seconds
    )
    completion = Completion(
        has_lazy_values=walk.lazy_count > 0,
        scans_large_containers=walk.has_lazy_in_large_container or bool(walk.conversion_seconds),
        is_plain_coroutine=is_coroutine and walk.lazy_count == 1,
        waits_for_instance=waits_for_instance,
        synchronizes_devices=bool(synchronizers),
        convertible_types=frozenset(cls.__qualname__ for cls in walk.conversion_seconds),
        converted_types=converted_types,
    )
    return completed, completion, 0.0 if is_eager(completion) else seconds


def _needs_more_than_resolving(completion: Completion) -> bool:
    """Whether work remains once the result's lazy values have been resolved."""
    return (
        completion.waits_for_instance
        or completion.synchronizes_devices
        or bool(completion.converted_types)
    )


def is_eager(completion: Completion) -> bool:
    return not (completion.has_lazy_values or _needs_more_than_resolving(completion))


def is_only_awaited(completion: Completion) -> bool:
    """Whether `await` alone completes the result."""
    return completion.is_plain_coroutine and not _needs_more_than_resolving(completion)


def wrap_call(call: Callable[..., Any], completion: Completion) -> Callable[..., Any]:
    """Return a function that makes the call and completes it. An eager call is returned as is."""
    if is_eager(completion):
        return call
    synchronizers = list_synchronizers() if completion.synchronizes_devices else []
    needs_walk = completion.has_lazy_values or bool(completion.converted_types)
    is_flat = not completion.scans_large_containers

    def call_and_complete(*arguments: Any) -> Any:
        result = call(*arguments)
        if needs_walk:
            # Draining a plain iterator or waiting for one array is common enough to skip the walk.
            resolver = _find_resolver(type(result)) if is_flat else None
            if resolver:
                result = resolver(result)
            if not (resolver and _is_settled(result)):
                result = materialize(result, completion)
        if completion.waits_for_instance:
            wait_for_attributes(arguments[0])
        for synchronize in synchronizers:
            synchronize()
        return result

    return call_and_complete


def _is_settled(value: Any) -> bool:
    """Whether a resolver's result needs no walk, given that large containers are eager."""
    cls = type(value)
    if cls is list:
        return len(value) > LARGE_CONTAINER_SIZE or SCALAR_TYPES.issuperset(map(type, value))
    return _is_opaque(cls) or _find_waiter(cls) is _wait_for_jax_array
