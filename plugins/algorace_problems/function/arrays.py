"""Conversions between the nodes that hold arrays, columns, sparse matrices and frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Mismatch
from algorace_worker.normalize_arrays import normalize_time
from algorace_worker.tree import Node, Reference, Tree

MaskedArray = tuple[NDArray[Any], NDArray[np.bool_] | None]
_NUMBER_TYPES = {bool, int, float, complex}


def unwrap_node(tree: Tree, node: Node, nan_is_missing: bool) -> Node:
    """The values in a column, a series or an array-like object."""
    if node.tag in ("series", "array_like"):
        return tree.get_node(node.content[1 if node.tag == "series" else 0])
    if node.tag == "column":
        node = tree.get_node(node.content)
    if not nan_is_missing:
        return node
    # pandas has no other way to say that a float is missing.
    if node.tag == "array" and node.content[0].dtype.kind == "f":
        values, mask = node.content
        return node._replace(content=(values, np.isnan(values) | (False if mask is None else mask)))
    if node.tag == "list":
        return node._replace(
            content=[None if type(v) is float and v != v else v for v in node.content]
        )
    return node


def convert_to_array(tree: Tree, node: Node, *, is_nested: bool = False) -> MaskedArray | None:
    """The node as one array, if it is one. A tuple's items keep scales of their own."""
    if node.tag == "array":
        return node.content
    if node.tag == "scalar":
        items = node.content
        types = {type(items)}
    elif node.tag == "list" or (is_nested and node.tag == "tuple"):
        items = (
            [_read_scalar(tree, item) for item in node.content]
            if _has_references(node)
            else node.content
        )
        types = set(map(type, items))
    else:
        return None
    if not all(cls in _NUMBER_TYPES or issubclass(cls, np.number | np.bool_) for cls in types):
        return None
    array = np.asarray(items)
    # NumPy would round integers that no one dtype holds.
    is_rounded = array.dtype.kind == "f" and types == {int}
    return None if is_rounded or array.dtype.kind not in "biufc" else (array, None)


def _has_references(node: Node) -> bool:
    return Reference in set(map(type, node.content))


def _read_scalar(tree: Tree, item: Any) -> Any:
    """A NumPy scalar for a reference to one, so that a list of them keeps its dtype."""
    if type(item) is Reference and (node := tree.get_node(item)).tag == "array":
        values, mask = node.content
        if not values.ndim and mask is None:
            return values[()]
    return item


def are_comparable(expected: NDArray[Any], actual: NDArray[Any]) -> bool:
    kinds = {expected.dtype.kind, actual.dtype.kind}
    return len(kinds) == 1 or kinds.isdisjoint("mM")


def check_masks(
    path: str, expected: NDArray[Any], expected_mask: Any, actual: NDArray[Any], actual_mask: Any
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Raise `Mismatch` if the masks differ. Returns both arrays with the masked entries zeroed."""
    masks = [
        np.zeros(expected.shape, bool) if m is None else m for m in (expected_mask, actual_mask)
    ]
    if (differs := np.asarray(masks[0] != masks[1])).any():
        index = np.unravel_index(np.argmax(differs), differs.shape)
        texts = [
            "a missing value" if m[index] else str(a[index])
            for a, m in zip((expected, actual), masks, strict=True)
        ]
        raise Mismatch(path, texts[0], texts[1], index)
    return np.where(masks[0], np.zeros((), expected.dtype), expected), np.where(
        masks[0], np.zeros((), actual.dtype), actual
    )


def find_equal_entries(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    if expected.dtype.kind in "mM":
        if expected.dtype == actual.dtype:
            return np.asarray(expected.view("i8") == actual.view("i8"))
        # NumPy converts to the finer unit, in which a distant date overflows.
        pairs = zip(
            map(normalize_time, expected.flat), map(normalize_time, actual.flat), strict=True
        )
        return np.array([left == right for left, right in pairs], bool).reshape(expected.shape)
    is_equal = np.asarray((expected == actual) | (np.isnan(expected) & np.isnan(actual)))
    if expected.dtype.kind in "iu" and actual.dtype.kind == "f":
        # Compared as floats, integers past 2**53 would equal their rounded values.
        with np.errstate(invalid="ignore"):
            is_equal &= np.where(is_equal, actual, 0).astype(expected.dtype) == expected
    return is_equal


def list_items(node: Node) -> Any:
    """An array's items along its first axis, or its one value if it has no axis."""
    values, mask = node.content
    if values.ndim > 1:
        masks = [None] * len(values) if mask is None else mask
        return [Node("array", row, node.label) for row in zip(values, masks, strict=True)]
    if values.dtype.kind in "mM":
        items: list[Any] = [normalize_time(value) for value in values.flat]
    elif values.dtype.kind in "fc" and values.ndim and (node.label or values.real.itemsize < 8):
        # These keep their dtype, and with it their tolerance.
        items = [Node("array", (np.asarray(value), None), node.label) for value in values]
    else:
        items = values.ravel().tolist()
    if mask is not None:
        items = [
            None if is_masked else item for item, is_masked in zip(items, mask.flat, strict=True)
        ]
    return items if values.ndim else items[0]


def expand_array(node: Node) -> Node:
    """An array as a list or a scalar, to compare it with something that is not an array."""
    if node.tag != "array":
        return node
    items = list_items(node)
    if type(items) is Node:
        return items
    return Node("list" if node.content[0].ndim else "scalar", items)


def densify_node(node: Node) -> Node:
    if node.tag != "sparse":
        return node
    shape, coordinates, values = node.content
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, coordinates, values)
    return Node("array", (dense, None))


def align_sparse(expected: Node, actual: Node) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The flat positions that either matrix stores, and each one's values there.

    So the format, the order of entries, duplicates and stored zeros do not matter.
    """
    flat_indexes = [np.ravel_multi_index(n.content[1], n.content[0]) for n in (expected, actual)]
    positions, aligned = np.union1d(*flat_indexes), []
    for node, indexes in zip((expected, actual), flat_indexes, strict=True):
        aligned.append(np.zeros(len(positions), node.content[2].dtype))
        np.add.at(aligned[-1], np.searchsorted(positions, indexes), node.content[2])
    return positions, aligned[0], aligned[1]


def list_columns(frame: Node, *, includes_index: bool) -> tuple[list[Any], list[Node]]:
    """Beside a library that has no index, a named pandas index counts as leading columns."""
    index, names, columns = frame.content
    levels = [level for level in index or () if includes_index and level[0] is not None]
    return [*(name for name, _ in levels), *names], [*(column for _, column in levels), *columns]


def format_time(node: Node) -> str:
    seconds, attoseconds = divmod(node.content, 10**18)
    fraction = f".{attoseconds:018}".rstrip("0") if attoseconds else ""
    if node.tag == "timedelta":
        return f"{node.content / 10**18} s"
    return f"{np.datetime64(seconds, 's')}{fraction} {node.label}".strip()
