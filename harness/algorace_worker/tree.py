"""The form in which results are compared: a flat table of tagged nodes.

A value in a tree is a scalar, a plain list, tuple or dict of such values, or a `Reference` to a
node. The table is flat so that deep and cyclic results can be pickled.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Tag = Literal[
    "scalar",  # content: None, a bool, a number, a str or bytes
    "list",  # content: the items. Floats among them are compared as one array
    "tuple",  # content: the items; label: the name of a named tuple's class
    "set",  # content: the items
    "view",  # content: the keys or items of a dict, which equal a set or a sequence
    "mapping",  # content: (key, value) pairs; label: "ordered" if the order counts
    "array",  # content: (ndarray, mask or None); label: the dtype, if the ndarray's differs
    "sparse",  # content: (shape, coordinates, values)
    "datetime",  # content: attoseconds from 1970; label: "UTC" if it has a time zone
    "timedelta",  # content: attoseconds
    "column",  # content: the values; label: "nan_is_missing" for pandas
    "series",  # content: (index or None, column)
    "frame",  # content: (index or None, column names, columns)
    "object",  # content: (fields by name, pickle if it defines __eq__); label: the class
    "array_like",  # content: (array, object or None); label: the class
    "function",  # content: (digest of the code, captured values); label: the name
]


class Node(NamedTuple):
    tag: Tag
    content: Any
    label: str = ""


@dataclass(frozen=True)
class Reference:
    index: int


@dataclass(frozen=True)
class Tree:
    root: Any
    nodes: list[Node]

    def get_node(self, value: Any) -> Node:
        """The node that a value in this tree stands for."""
        if type(value) is Reference:
            return self.nodes[value.index]
        if type(value) is Node:
            return value
        if type(value) is dict:
            return Node("mapping", list(value.items()))
        if type(value) is list:
            return Node("list", value)
        return Node("tuple" if type(value) is tuple else "scalar", value)
