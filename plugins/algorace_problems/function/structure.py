"""Walking two normalized results together. Floats that differ are collected, and not decided."""

import contextlib
import pickle
import reprlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorace.problem import Mismatch
from algorace_problems.function import arrays
from algorace_problems.function.floats import FloatDifference, get_epsilon
from algorace_worker.inspection import SCALAR_TYPES, allow_deep_recursion
from algorace_worker.redaction import shorten_text
from algorace_worker.tree import Node, Reference, Tree

_SEQUENCE_TAGS = ("list", "tuple", "view")
_MAX_PATH_LENGTH = 300
_MAX_KEY_DEPTH = 20

Index = tuple[Any, ...]


@dataclass(frozen=True)
class FloatLeaf:
    path: str
    difference: FloatDifference
    locate_entry: Callable[[Index], Index] = tuple
    """From an index of the compared arrays to the index that the user knows."""


def _describe_node(node: Node) -> str:
    if node.tag == "scalar":
        return shorten_text(repr(node.content))
    if node.tag == "array":
        array = node.content[0]
        return f"an array of shape {array.shape}" if array.ndim else str(array)
    if node.tag in ("datetime", "timedelta"):
        return arrays.format_time(node)
    if node.tag in ("object", "array_like", "function"):
        return f"a {node.label}"
    if node.tag in ("mapping", "set", *_SEQUENCE_TAGS):
        return f"a {node.tag} of {len(node.content)} items"
    return f"a {node.tag}"


def _make_key(tree: Tree, value: Any, depth: int = 0) -> Hashable:
    """A hashable form of a dict key or a set member, equal where the originals are."""
    if type(value) in SCALAR_TYPES:
        return value if value == value else float
    node = tree.get_node(value)
    if depth > _MAX_KEY_DEPTH or node.tag == "scalar":
        return _make_key(tree, node.content) if node.tag == "scalar" else node.tag
    if node.tag in ("column", "array") and not (node.tag == "array" and node.content[0].ndim):
        inner = node.content if node.tag == "column" else arrays.list_items(node)
        return _make_key(tree, inner, depth + 1)
    if node.tag in ("set", *_SEQUENCE_TAGS):
        keys = [_make_key(tree, item, depth + 1) for item in node.content]
        return frozenset(keys) if node.tag == "set" else tuple(keys)
    if node.tag == "object" and node.content[1]:
        with contextlib.suppress(Exception):
            hash(original := pickle.loads(node.content[1]))
            return original
    if node.tag in ("object", "mapping"):
        pairs = (node.content[0] or {}).items() if node.tag == "object" else node.content
        return node.label, _make_key(
            tree, Node("set", [Node("tuple", p) for p in pairs]), depth + 1
        )
    return node.tag, node.label, repr(node.content)


class StructuralComparator:
    """Raises `Mismatch` at the first difference that is not between floats."""

    def __init__(
        self, expected: Tree, actual: Tree, *, continues_on_mismatch: bool = False
    ) -> None:
        """With `continues_on_mismatch`, the walk goes on past differences."""
        self._expected, self._actual, self._is_lenient = expected, actual, continues_on_mismatch
        self._visited: set[tuple[int, int]] = set()
        self.float_leaves: list[FloatLeaf] = []
        self.is_approximate = False
        """Whether parts agreed, by `==`, that are of differently named classes."""

    def compare_roots(self, name: str) -> None:
        with allow_deep_recursion():
            self._compare_values(name, self._expected.root, self._actual.root)

    def _compare_values(self, path: str, expected: Any, actual: Any) -> None:
        if type(expected) is Reference and type(actual) is Reference:
            # A pair that is being compared further up is equal unless something else differs.
            if (expected.index, actual.index) in self._visited:
                return
            self._visited.add((expected.index, actual.index))
        elif {type(expected), type(actual)}.isdisjoint((Reference, Node)) and expected == actual:
            return
        if len(path) > _MAX_PATH_LENGTH:
            path = f"{path[:100]}...{path[-100:]}"
        try:
            self._compare_nodes(
                path, self._expected.get_node(expected), self._actual.get_node(actual)
            )
        except Mismatch:
            if not self._is_lenient:
                raise

    def _compare_nodes(self, path: str, expected: Node, actual: Node) -> None:
        tags = {expected.tag, actual.tag}
        if len(tags) == 1 and (compare := self._COMPARERS.get(expected.tag)):
            compare(self, path, expected, actual)
        elif not tags.isdisjoint({"column", "series", "array_like"}):
            nan_is_missing = "nan_is_missing" in (expected.label, actual.label)
            sides = (self._expected, expected), (self._actual, actual)
            self._compare_nodes(
                path, *(arrays.unwrap_node(*side, nan_is_missing) for side in sides)
            )
        elif "sparse" in tags:
            self._compare_nodes(path, arrays.densify_node(expected), arrays.densify_node(actual))
        elif tags == {"set", "view"}:
            self._compare_sets(path, expected, actual)
        elif "object" in tags:
            self._compare_by_eq(path, expected, actual)
        elif not self._compare_as_arrays(path, expected, actual):
            self._compare_by_items(path, expected, actual)

    def _compare_as_arrays(self, path: str, expected: Node, actual: Node) -> bool:
        """Returns whether both are arrays of numbers or times, and so have been compared."""
        expected_array = arrays.convert_to_array(self._expected, expected)
        if expected_array is None:
            return False
        actual_array = arrays.convert_to_array(self._actual, actual, is_nested=True)
        if actual_array is None or not arrays.are_comparable(expected_array[0], actual_array[0]):
            return False
        (values, mask), (actual_values, actual_mask) = expected_array, actual_array
        if values.shape != actual_values.shape:
            raise Mismatch(path, f"shape {values.shape}", f"shape {actual_values.shape}")
        if mask is not None or actual_mask is not None:
            values, actual_values = arrays.check_masks(
                path, values, mask, actual_values, actual_mask
            )
        self._compare_numbers(path, values, actual_values, expected.label)
        return True

    def _compare_numbers(
        self, path: str, expected: Any, actual: Any, dtype_name: str = "", locate: Any = tuple
    ) -> None:
        is_equal = arrays.find_equal_entries(expected, actual)
        if is_equal.all():
            return
        if expected.dtype.kind in "fc":
            difference = FloatDifference(expected, actual, get_epsilon(expected.dtype, dtype_name))
            self.float_leaves.append(FloatLeaf(path, difference, locate))
            return
        index = np.unravel_index(np.argmin(is_equal), is_equal.shape)
        raise Mismatch(path, str(expected[index]), str(actual[index]), locate(index))

    def _compare_by_items(self, path: str, expected: Node, actual: Node) -> None:
        if "array" in (expected.tag, actual.tag):
            expanded = arrays.expand_array(expected), arrays.expand_array(actual)
            self._compare_nodes(path, *expanded)
        elif expected.tag in _SEQUENCE_TAGS and actual.tag in _SEQUENCE_TAGS:
            self._compare_sequences(path, expected, actual)
        elif expected.tag != actual.tag or (expected.content, expected.label) != actual[1:]:
            raise Mismatch(path, _describe_node(expected), _describe_node(actual))

    def _compare_sequences(self, path: str, expected: Node, actual: Node) -> None:
        if len(expected.content) != len(actual.content):
            raise Mismatch(path, f"{len(expected.content)} items", f"{len(actual.content)} items")
        if expected.label and actual.label and expected.label != actual.label:
            self.is_approximate = True
        for index, pair in enumerate(zip(expected.content, actual.content, strict=True)):
            self._compare_values(f"{path}[{index}]", *pair)

    def _compare_sets(self, path: str, expected: Node, actual: Node) -> None:
        expected_items = {_make_key(self._expected, item): item for item in expected.content}
        actual_items = {_make_key(self._actual, item): item for item in actual.content}
        missing = expected_items.keys() - actual_items.keys()
        extra = actual_items.keys() - expected_items.keys()
        if len(missing) != len(extra):
            key = shorten_text(reprlib.repr(min(missing or extra, key=repr)))
            raise Mismatch(path, *((key, "no such member") if missing else ("no such member", key)))
        # The members that are left may hold floats that differ by rounding.
        for key, other_key in zip(_sort_keys(missing), _sort_keys(extra), strict=True):
            member_path = f"{path}{{{shorten_text(repr(key), 60)}}}"
            self._compare_values(member_path, expected_items[key], actual_items[other_key])

    def _compare_mappings(self, path: str, expected: Node, actual: Node) -> None:
        expected_items = {_make_key(self._expected, k): v for k, v in expected.content}
        actual_items = {_make_key(self._actual, k): v for k, v in actual.content}
        self._compare_fields(path, expected_items, actual_items, "{}[{!r}]")
        if expected.label and actual.label:
            for index, keys in enumerate(zip(expected_items, actual_items, strict=True)):
                if keys[0] != keys[1]:
                    raise Mismatch(
                        f"key {index} of the ordered {path}", repr(keys[0]), repr(keys[1])
                    )

    def _compare_fields(
        self, path: str, expected: dict[Any, Any], actual: dict[Any, Any], step: str
    ) -> None:
        for key in (*expected, *actual) if expected.keys() != actual.keys() else ():
            if (key in expected) != (key in actual):
                texts = (
                    _describe_node(tree.get_node(side[key])) if key in side else "nothing"
                    for tree, side in ((self._expected, expected), (self._actual, actual))
                )
                raise Mismatch(step.format(path, key), next(texts), next(texts))
        for key, value in expected.items():
            self._compare_values(step.format(path, key), value, actual[key])

    def _compare_objects(self, path: str, expected: Node, actual: Node) -> None:
        (expected_fields, expected_pickle), (actual_fields, _) = expected.content, actual.content
        is_equal = self._run_eq(expected, actual) if expected_pickle else None
        if is_equal:
            self.is_approximate |= expected.label != actual.label
            return
        if expected.label != actual.label:
            raise Mismatch(path, f"a {expected.label}", f"a {actual.label}")
        leaf_count = len(self.float_leaves)
        if expected_fields is not None and actual_fields is not None:
            self._compare_fields(path, expected_fields, actual_fields, "{}.{}")
        elif is_equal is None:
            raise Mismatch(
                path, "a value that can be compared", f"a {actual.label}; give `compare`"
            )
        # A class's own `__eq__` may be overruled only about the rounding of its floats.
        if is_equal is False and len(self.float_leaves) == leaf_count:
            raise Mismatch(path, f"a {expected.label} that is equal by its __eq__", "another")

    def _compare_by_eq(self, path: str, expected: Node, actual: Node) -> None:
        """An object against another kind of value, such as a `Fraction` against a float."""
        if not self._run_eq(expected, actual):
            raise Mismatch(path, _describe_node(expected), _describe_node(actual))
        self.is_approximate = True

    def _run_eq(self, expected: Node, actual: Node) -> bool | None:
        """`None` if the real objects cannot be rebuilt here, or if `==` gives no answer."""
        try:
            left, right = (
                _rebuild_value(self._expected, expected),
                _rebuild_value(self._actual, actual),
            )
            # An object that equals anything at all shows nothing.
            return bool(np.all(left == right)) and not _equals_anything(right)
        except Exception:
            return None

    def _compare_array_likes(self, path: str, expected: Node, actual: Node) -> None:
        self._compare_values(path, expected.content[0], actual.content[0])
        if expected.label != actual.label:
            self.is_approximate = True
        elif expected.content[1] and actual.content[1]:
            self._compare_objects(path, expected.content[1], actual.content[1])

    def _compare_functions(self, path: str, expected: Node, actual: Node) -> None:
        if expected.content[0] != actual.content[0]:
            remedy = "a function with other code; only a `compare` function can test what they do"
            raise Mismatch(path, f"the function {expected.label}", remedy)
        self._compare_values(f"{path}.__closure__", expected.content[1], actual.content[1])

    def _compare_sparse(self, path: str, expected: Node, actual: Node) -> None:
        if expected.content[0] != actual.content[0]:
            raise Mismatch(path, f"shape {expected.content[0]}", f"shape {actual.content[0]}")
        positions, expected_values, actual_values = arrays.align_sparse(expected, actual)

        def locate_entry(index: Index) -> Index:
            return np.unravel_index(positions[index[0]], expected.content[0])

        self._compare_numbers(path, expected_values, actual_values, locate=locate_entry)

    def _compare_indexes(self, path: str, expected: Any, actual: Any) -> None:
        if len(expected) != len(actual):
            raise Mismatch(f"{path}.index", f"{len(expected)} levels", f"{len(actual)} levels")
        for (_, expected_level), (_, actual_level) in zip(expected, actual, strict=True):
            self._compare_values(f"{path}.index", expected_level, actual_level)

    def _compare_series(self, path: str, expected: Node, actual: Node) -> None:
        if expected.content[0] and actual.content[0]:
            self._compare_indexes(path, expected.content[0], actual.content[0])
        self._compare_values(path, expected.content[1], actual.content[1])

    def _compare_frames(self, path: str, expected: Node, actual: Node) -> None:
        has_indexes = bool(expected.content[0] and actual.content[0])
        names, columns = arrays.list_columns(expected, includes_index=not has_indexes)
        actual_names, actual_columns = arrays.list_columns(actual, includes_index=not has_indexes)
        self._compare_values(f"{path}.columns", Node("tuple", names), Node("tuple", actual_names))
        if has_indexes:
            self._compare_indexes(path, expected.content[0], actual.content[0])
        for name, column, actual_column in zip(names, columns, actual_columns, strict=True):
            self._compare_values(
                f"{path}[{_make_key(self._expected, name)!r}]", column, actual_column
            )

    _COMPARERS: dict[str, Callable[[StructuralComparator, str, Node, Node], None]] = {  # noqa: RUF012
        "set": _compare_sets,
        "view": _compare_sets,
        "mapping": _compare_mappings,
        "object": _compare_objects,
        "array_like": _compare_array_likes,
        "function": _compare_functions,
        "sparse": _compare_sparse,
        "series": _compare_series,
        "frame": _compare_frames,
    }


def _sort_keys(keys: set[Hashable]) -> list[Any]:
    try:
        return sorted(keys)
    except TypeError:
        return sorted(keys, key=repr)


def _equals_anything(value: object) -> bool:
    try:
        return (value == object()) is True
    except Exception:
        return False


def _rebuild_value(tree: Tree, value: Any) -> Any:
    """The real object for a node, as far as `==` needs it. Raises if there is none."""
    node = tree.get_node(value)
    if node.tag == "object":
        return pickle.loads(node.content[1])
    if node.tag == "array":
        return node.content[0][()]
    if node.tag in ("list", "tuple"):
        items = [_rebuild_value(tree, item) for item in node.content]
        return items if node.tag == "list" else tuple(items)
    if node.tag == "scalar":
        return node.content
    raise TypeError(f"a {node.tag} cannot be rebuilt")
