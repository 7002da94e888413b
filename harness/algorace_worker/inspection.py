"""Classifying values without importing the libraries that define them."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from types import MemberDescriptorType
from typing import Any, TypeVar

SCALAR_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})
_PLAIN_TYPES = SCALAR_TYPES | {list, tuple, dict}
_MAX_PLAIN_DEPTH = 4
_RECURSION_LIMIT = 10**7

ResultT = TypeVar("ResultT")


def cache_by_class(function: Callable[[type], ResultT]) -> Callable[[type], ResultT]:
    """`functools.cache`, whose annotations do not accept a class as an argument."""
    return cache(function)


@cache_by_class
def list_base_names(cls: type) -> frozenset[str]:
    """Each class in the MRO as "top_level_package.Class", and each package by itself."""
    packages = [(str(base.__module__).partition(".")[0], base.__name__) for base in cls.__mro__]
    return frozenset(name for package, base in packages for name in (package, f"{package}.{base}"))


def is_instance_of(value: object, *base_names: str) -> bool:
    """Whether `value` derives from a class such as "pandas.DataFrame", or any in "pandas"."""
    return not list_base_names(type(value)).isdisjoint(base_names)


def is_plain(value: object) -> bool:
    """Whether `value` is only scalars in a few levels of lists, tuples and dicts.

    It works one level at a time, so that a million rows are scanned at C speed.
    """
    level: Any = (value,)
    for _ in range(_MAX_PLAIN_DEPTH):
        types = set(map(type, level))
        if types <= SCALAR_TYPES:
            return True
        if not types <= _PLAIN_TYPES:
            return False
        if not types.isdisjoint(SCALAR_TYPES):
            level = [item for item in level if type(item) not in SCALAR_TYPES]
        # A container that occurs many times is scanned once.
        level = dict(zip(map(id, level), level, strict=True)).values()
        values = [item.values() for item in level if type(item) is dict] if dict in types else []
        level = list(chain.from_iterable(chain(level, values)))
    return False


def is_cache_attribute(cls: type, name: object) -> bool:
    """Whether an instance attribute only stores what a cached property has computed."""
    if not isinstance(name, str):
        return False
    if name.startswith("_") and "cache" in name:
        return True
    descriptor = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return any("cached" in base.lower() for base in list_base_names(type(descriptor)))


@cache_by_class
def _list_slots(cls: type) -> tuple[str, ...]:
    return tuple(
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, descriptor in vars(base).items()
        if isinstance(descriptor, MemberDescriptorType)
    )


def get_attributes(value: object) -> dict[str, Any]:
    """The instance attributes, from `__dict__` and `__slots__`."""
    attributes = {}
    # A class's own `__getattr__` could invent a value, or start a computation.
    with contextlib.suppress(AttributeError):
        attributes.update(object.__getattribute__(value, "__dict__"))
    for name in _list_slots(type(value)):
        with contextlib.suppress(AttributeError):
            attributes[name] = object.__getattribute__(value, name)
    return attributes


@contextlib.contextmanager
def allow_deep_recursion() -> Iterator[None]:
    """For recursion among Python functions only, which does not use the C stack."""
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        yield
    finally:
        sys.setrecursionlimit(previous_limit)
