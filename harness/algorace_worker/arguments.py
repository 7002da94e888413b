"""A function's arguments: received from the host, or rebuilt from the seed."""

import contextlib
import inspect
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from algorace_worker.loader import load_target

TUPLE_KEY = "__tuple__"
"""Marks a tuple in a recipe, which is JSON."""


@dataclass(frozen=True)
class Arguments:
    values: Any
    """The tuple that the generator returned, or `None` if it cannot be sent to another process."""
    recipe: dict[str, Any]
    """The generator, the seed and the other settings that made `values`."""
    only_for_timing: bool = False
    """Set for a size that the user never asked for, at which no answer is checked."""
    is_rotation: bool = False
    """`values` holds several tuples of arguments, made from different seeds."""


def _decode_tuples(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode_tuples(item) for item in value]
    if not isinstance(value, dict):
        return value
    if TUPLE_KEY in value:
        return tuple(_decode_tuples(value[TUPLE_KEY]))
    return {key: _decode_tuples(item) for key, item in value.items()}


def _get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    if sys.version_info < (3, 14):
        return inspect.signature(function).parameters
    from annotationlib import Format

    # Annotations may name what is imported only for type checkers.
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _takes_rng(parameters: Mapping[str, inspect.Parameter], settings: Mapping[str, Any]) -> bool:
    """Whether the first parameter is left over once the settings have been passed."""
    kinds = inspect.Parameter
    positional = [p for p in parameters.values() if p.kind <= kinds.VAR_POSITIONAL]
    unfilled = [parameter for parameter in positional if parameter.name not in settings]
    if not unfilled or unfilled[0] is not positional[0]:
        return False
    if unfilled[0].name == "rng" or unfilled[-1].kind is kinds.VAR_POSITIONAL:
        return True
    if "n" in settings and "n" not in parameters:
        return len(unfilled) > 1
    return unfilled[0].default is kinds.empty or unfilled[0].default is None


def build_arguments(recipe: Mapping[str, Any]) -> tuple[Any, ...]:
    """Call `generator(rng, ...)` with the other settings of `recipe`. `rng` is optional."""
    settings = _decode_tuples(dict(recipe))
    target, seed = settings.pop("generator"), settings.pop("seed")
    if target is None:
        return ()
    generator = load_target(target)
    parameters, arguments = _get_parameters(generator), []
    # A generator that ignores `rng` must still give every process the same values.
    random.seed(seed)
    with contextlib.suppress(ImportError):
        import_module("numpy.random").seed(seed % 2**32)
    if _takes_rng(parameters, settings):
        arguments.append(import_module("numpy.random").default_rng(seed))
    # The size may go under any name, as in `lambda rng, size: ...`.
    if "n" in settings and "n" not in parameters:
        arguments.append(settings.pop("n"))
    values = generator(*arguments, **settings)
    return values if isinstance(values, tuple) else (values,)
