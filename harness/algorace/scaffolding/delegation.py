"""The source of a starter class that follows an algorithm's protocol."""

import ast
import inspect
import re
import sys
from annotationlib import Format
from collections.abc import Iterator
from typing import Any, get_protocol_members


def _format_member(name: str, member: Any) -> str:
    """Return the source of a method or property that delegates to the reference backend."""
    function: Any = member.fget if isinstance(member, property) else member
    signature = inspect.signature(function, annotation_format=Format.STRING)
    header = f"    def {name}{signature.format(quote_annotation_strings=False)}:\n"
    if isinstance(member, property):
        return f"    @property\n{header}        return self._reference.{name}\n"
    arguments = (
        f"{parameter.name}={parameter.name}"
        if parameter.kind is parameter.KEYWORD_ONLY
        else parameter.name
        for parameter in list(signature.parameters.values())[1:]
    )
    return f"{header}        return self._reference.{name}({', '.join(arguments)})\n"


def format_members(protocol: type) -> str:
    definitions = {k: v for cls in reversed(protocol.__mro__) for k, v in vars(cls).items()}
    names = (name for name in definitions if name in get_protocol_members(protocol))
    return "\n".join(_format_member(name, definitions[name]) for name in names)


def list_imports(protocol: type) -> Iterator[str]:
    """Yield the imports that `format_members` needs, as they are in the protocol's module."""
    used_names = set(re.findall(r"\w+", format_members(protocol)))
    for statement in ast.parse(inspect.getsource(sys.modules[protocol.__module__])).body:
        if not isinstance(statement, ast.ImportFrom):
            continue
        if names := [alias.name for alias in statement.names if alias.name in used_names]:
            yield f"from {statement.module} import {', '.join(names)}"
