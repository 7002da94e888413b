"""A script that reproduces one failure, with its input written out."""

import dataclasses
import math
import textwrap
from typing import Any

import cloudpickle
import numpy as np

from algorace.problem import Example
from algorace.records import Backend


def _to_source(value: Any, imports: set[str]) -> str:
    """An expression that rebuilds the value exactly."""

    def format_items(items: Any) -> str:
        return ", ".join(_to_source(item, imports) for item in items)

    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    if type(value) is list:
        return f"[{format_items(value)}]"
    if type(value) is tuple:
        return f"({format_items(value)}{',' * (len(value) == 1)})"
    if type(value) is dict:
        pairs = (f"{format_items([key])}: {format_items([item])}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        imports.add("import numpy as np")
        if not value.size:
            return f"np.empty({value.shape}, np.{value.dtype})"
        return f"np.array({format_items([value.tolist()])}, np.{value.dtype})"
    value_type = type(value)
    if value_type.__name__ in ("csr_array", "csr_matrix"):
        imports.add(f"from scipy.sparse import {value_type.__name__}")
        parts = format_items([value.data, value.indices, value.indptr])
        return f"{value_type.__name__}(({parts}), {value.shape})"
    if dataclasses.is_dataclass(value_type) and value_type.__name__ == value_type.__qualname__:
        imports.add(f"from {value_type.__module__} import {value_type.__name__}")
        names = (field.name for field in dataclasses.fields(value_type) if field.init)
        fields = "".join(f"    {name}={format_items([getattr(value, name)])},\n" for name in names)
        return f"{value_type.__name__}(\n{fields})"
    imports.add("import pickle")
    return f"pickle.loads({cloudpickle.dumps(value)!r})"


def make_reproduction_script(
    problem: str,
    algorithm: str,
    backend: Backend,
    reference: Backend | None,
    example: Example,
    layout: str,
    message: str,
) -> str:
    imports: set[str] = set()
    inputs, params = _to_source(example.inputs, imports), _to_source(dict(example.params), imports)
    heading = textwrap.fill(f"{backend.name} on {algorithm}: {message}", 98)
    lines = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    return f"""\
{textwrap.indent(heading, "# ")}
{lines}

from algorace.testing import replay

inputs = {inputs}
params = {params}

replay(
    {problem!r},
    {algorithm!r},
    {backend.address!r},
    inputs,
    params,
    reference={reference and reference.address!r},
    layout={layout!r},
)
"""
