"""Any result as a `Tree`, so that values compare equal across libraries and interpreters."""

from __future__ import annotations

import array
import contextlib
import copy
import copyreg
import dataclasses
import datetime
import enum
import re
import sys
from collections import OrderedDict
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, Set, ValuesView
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

from algorace_worker.errors import PluginError
from algorace_worker.inspection import (
    SCALAR_TYPES,
    allow_deep_recursion,
    get_attributes,
    is_cache_attribute,
    is_instance_of,
    is_plain,
)
from algorace_worker.library import is_library_class
from algorace_worker.normalize_arrays import normalize_library_value, normalize_time
from algorace_worker.serialization import compute_digest
from algorace_worker.tree import Node, Reference, Tree

_MIN_PLAIN_SIZE = 8
"""A shorter container is quicker to convert than to test with `is_plain`."""


class NotComparableError(PluginError):
    def __init__(self, value: object, cause: str) -> None:
        super().__init__(
            f"returned a {type(value).__qualname__}, which cannot be compared by value ({cause}); "
            "return plain data, or give a `compare` function"
        )


def normalize(value: object) -> Tree:
    """Raises `NotComparableError` for a value whose state cannot be read."""
    builder = _TreeBuilder()
    with allow_deep_recursion():
        return Tree(builder.add_value(value), builder.nodes)


def _digest_code(code: CodeType) -> str:
    """Ignores the function's name and position."""
    constants = [_digest_code(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    return compute_digest(repr((code.co_code, code.co_names, constants)).encode())


def _list_global_names(code: CodeType) -> list[str]:
    nested = [_list_global_names(c) for c in code.co_consts if isinstance(c, CodeType)]
    return [*code.co_names, *(name for names in nested for name in names)]


class _TreeBuilder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        # Holding each value keeps its id from being reused.
        self._references: dict[int, tuple[object, Reference]] = {}

    def add_value(self, value: Any) -> Any:
        if type(value) in SCALAR_TYPES:
            return value
        if id(value) in self._references:
            return self._references[id(value)][1]
        if type(value) in (list, tuple, dict) and len(value) >= _MIN_PLAIN_SIZE and is_plain(value):
            return value
        reference = Reference(len(self.nodes))
        self._references[id(value)] = value, reference
        self.nodes.append(Node("scalar", None))
        self.nodes[reference.index] = self._make_node(value)
        return reference

    def _add_items(self, values: Any) -> list[Any]:
        items = list(values)
        if len(items) >= _MIN_PLAIN_SIZE and is_plain(items):
            return items
        return [self.add_value(item) for item in items]

    def _make_node(self, value: Any) -> Node:
        if type(value) in SCALAR_TYPES:
            return Node("scalar", value)
        if node := normalize_library_value(value, self.add_value):
            return node
        if isinstance(value, int | float | complex):
            base = next(cls for cls in type(value).__mro__ if cls in SCALAR_TYPES)
            return Node("scalar", base(value))
        if isinstance(value, str):
            return Node("scalar", str.__str__(value))
        if isinstance(value, bytes | bytearray):
            return Node("scalar", bytes(value))
        if isinstance(value, datetime.date | datetime.timedelta):
            return normalize_time(value)
        return (
            self._make_container_node(value)
            or self._make_callable_node(value)
            or self._make_object_node(value)
        )

    def _make_container_node(self, value: Any) -> Node | None:
        if isinstance(value, tuple):
            name = type(value).__name__ if hasattr(value, "_fields") else ""
            return Node("tuple", self._add_items(value), name)
        if isinstance(value, Mapping):
            pairs = list(zip(self._add_items(value), self._add_items(value.values()), strict=True))
            return Node("mapping", pairs, "ordered" if isinstance(value, OrderedDict) else "")
        if isinstance(value, KeysView | ItemsView):
            return Node("view", self._add_items(value))
        if isinstance(value, Set):
            # A set that is also a sequence, such as a sorted one, can stand for either.
            return Node("view" if isinstance(value, Sequence) else "set", self._add_items(value))
        if isinstance(value, memoryview | array.array):
            return Node("list", self._add_items(value.tolist()))
        if isinstance(value, Sequence | ValuesView) and not hasattr(value, "__array__"):
            return Node("list", self._add_items(value))
        return None

    def _make_callable_node(self, value: Any) -> Node | None:
        if isinstance(value, type | ModuleType):
            return Node("object", ({}, None), f"{type(value).__name__} {value.__name__}")
        if isinstance(value, FunctionType):
            code, namespace = value.__code__, value.__globals__
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            names = [name for name in _list_global_names(code) if name in namespace]
            used_globals = {name: namespace[name] for name in names}
            captured = self.add_value(
                (cells, value.__defaults__, value.__kwdefaults__, used_globals)
            )
            return Node("function", (_digest_code(code), captured), value.__qualname__)
        if isinstance(value, MethodType):
            fields = {"__func__": value.__func__, "__self__": value.__self__}
            return self._make_fields_node(value, fields)
        if isinstance(value, BuiltinFunctionType):
            fields = {"__qualname__": value.__qualname__, "__self__": value.__self__}
            return self._make_fields_node(value, fields)
        return None

    def _make_object_node(self, value: Any) -> Node:
        if isinstance(value, enum.Enum):
            return self._make_fields_node(value, {"name": value.name, "value": value.value})
        if isinstance(value, BaseException):
            return self._make_fields_node(value, {"args": value.args, **get_attributes(value)})
        if isinstance(value, re.Match):
            return self._make_fields_node(value, {"span": value.span(), "groups": value.groups()})
        if hasattr(type(value), "__array__"):
            state = None
            with contextlib.suppress(NotComparableError):
                state = self._make_state_node(value)
            content = self.add_value(value.__array__()), state
            return Node("array_like", content, type(value).__name__)
        return self._make_state_node(value)

    def _make_state_node(self, value: Any) -> Node:
        cls = type(value)
        if cls is object or isinstance(value, Iterator):
            raise NotComparableError(value, "it has no state that can be read")
        # Only the revision's own worker could rebuild an instance of its class.
        is_from_revision = is_library_class(cls)
        if is_from_revision and (fields := _describe_public_state(value)):
            return self._make_fields_node(value, fields)
        pickled = None if is_from_revision else _pickle_if_comparable(value)
        if dataclasses.is_dataclass(value):
            names = (field.name for field in dataclasses.fields(value) if field.compare)
            return self._make_fields_node(value, {n: getattr(value, n) for n in names}, pickled)
        try:
            reduce = copyreg.dispatch_table.get(cls)
            reduced = reduce(value) if reduce else value.__reduce_ex__(2)
            if isinstance(reduced, str):
                return self._make_fields_node(value, {"name": reduced})
            is_default = reduced[0] is copyreg.__newobj__  # type: ignore[attr-defined]
            # A proxy may reduce to a value of another type, which is then its value.
            if (
                not is_default
                and reduced[0] is not cls
                and type(copied := copy.copy(value)) is not cls
            ):
                return self._make_node(copied)
            fields = _list_fields(value, reduced, is_default)
            return self._make_fields_node(value, fields, pickled)
        except Exception as error:
            if pickled is not None:
                return Node("object", (None, pickled), cls.__name__)
            if isinstance(error, NotComparableError):
                raise
            raise NotComparableError(value, f"{type(error).__name__}: {error}") from error

    def _make_fields_node(
        self, value: object, fields: Mapping[str, Any], pickled: bytes | None = None
    ) -> Node:
        normalized = {name: self.add_value(item) for name, item in fields.items()}
        return Node("object", (normalized, pickled), type(value).__name__)


def _describe_public_state(value: Any) -> dict[str, Any] | None:
    """The public attributes and `repr` of a value type, whose private ones a revision may change.

    `None` if its `repr` may be incomplete, or holds an address or a float that rounding could move.
    """
    cls: Any = type(value)
    if cls.__eq__ is object.__eq__ or dataclasses.is_dataclass(value):
        return None
    if re.search(r"\.\.\.|…|0x[0-9a-f]{6}|\.\d{6}", text := repr(value)):
        return None
    attributes = get_attributes(value).items()
    public = {k: v for k, v in attributes if k[0] != "_" and not is_cache_attribute(cls, k)}
    return {"__repr__": text, **public}


def _pickle_if_comparable(value: Any) -> bytes | None:
    """The real object, if its class defines `__eq__` by hand. A generated one compares fields."""
    method: Any = type(value).__eq__
    source_file = getattr(getattr(method, "__code__", None), "co_filename", "")
    is_generated = dataclasses.is_dataclass(value) or hasattr(value, "__attrs_attrs__")
    if method is object.__eq__ or (is_generated and source_file.startswith("<")):
        return None
    if is_instance_of(value, "types.SimpleNamespace"):
        return None
    # The pickler recurses on the C stack, so it needs an ordinary limit.
    previous_limit = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(1000)
        return bytes(cloudpickle.dumps(value))
    except Exception:
        return None
    finally:
        sys.setrecursionlimit(previous_limit)


def _list_fields(value: Any, reduced: tuple[Any, ...], is_default: bool) -> dict[str, Any]:
    """An object's state by name, from what `__reduce_ex__` returned."""
    state, list_items, dict_items = (*reduced[2:], None, None, None)[:3]
    fields: dict[str, Any] = {}
    if arguments := reduced[1][1:] if is_default else reduced[1]:
        fields["args"] = arguments
    get_state: Any = type(value).__getstate__
    if is_default and get_state is object.__getstate__:
        state = get_attributes(value)
    if isinstance(state, dict):
        fields |= {k: item for k, item in state.items() if not is_cache_attribute(type(value), k)}
    elif state is not None:
        fields["__state__"] = state
    if list_items or dict_items:
        fields["__items__"] = [*(list_items or ()), *(dict_items or ())]
    return fields
