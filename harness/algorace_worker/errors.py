"""The exceptions that plugins raise. `algorace` exports the public ones."""

from collections.abc import Iterable
from difflib import get_close_matches


class AlgoraceError(Exception):
    """The base class of algorace's errors. The command prints the message without a traceback."""

    exit_code = 1
    """The exit code of a command that ends with this error."""


class InputError(AlgoraceError, ValueError):
    """An invalid suite, data file, parameter or command line."""

    exit_code = 2
    """The exit code of a command that ends with this error."""


class PluginError(AlgoraceError):
    """A plugin that cannot be used as it is written."""


class StorageError(AlgoraceError):
    """The scratch directory cannot be written. It ends the run, and no backend is blamed."""


class Unsupported(AlgoraceError):
    """Raised by a backend for parameters or data that it does not handle. The row is `skipped`."""


class Unavailable(AlgoraceError):
    """Raised by a backend that lacks a dependency. The message gives the install command."""


def format_unknown_name(kind: str, name: object, known_names: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, with the nearest valid name and the choices."""
    choices = sorted(known_names)
    nearest = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choices: {', '.join(choices) or 'none'}"
