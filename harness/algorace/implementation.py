"""`algorace.Implementation`: a function with its conversions and compiler flags."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

Code = Callable[..., Any] | str
"""A function or a class, or its name as "file.py:name", "file.pyx:name" or "module:name"."""


@dataclass(frozen=True)
class Implementation:
    """A function with untimed conversions or compiler flags, for `race`'s `functions`."""

    function: Code
    """The function or class to time, or its name, such as "file.py:name"."""
    _: KW_ONLY
    setup: Code | None = None
    """`setup(*args)` runs untimed in the worker, and returns the arguments of `function`."""
    postprocess: Code | None = None
    """`postprocess(result)` runs untimed, and returns the value that is compared."""
    compile_args: Sequence[str] = ()
    """Flags for the C compiler, if `function` is in a `.pyx` file."""
