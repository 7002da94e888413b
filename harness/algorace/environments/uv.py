"""The uv commands that find interpreters, resolve versions and install packages."""

import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from algorace.environments.commands import CommandError, run_command
from algorace.errors import InputError

MIN_PYTHON_VERSION = (3, 11)


def run_uv(directory: Path, *arguments: str | Path, lock: int | None = None) -> str:
    """A project's own uv settings are not read from `directory`, unless it holds that project."""
    # pyenv's shims hide every version but the selected one.
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    paths = [os.environ.get("PATH", ""), *map(str, sorted(pyenv_root.glob("versions/3*/bin")))]
    return run_command(
        [find_uv_bin(), *arguments],
        directory,
        variables={"PATH": os.pathsep.join(paths)},
        lock_descriptors=() if lock is None else (lock,),
    )


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    """`sys.version`."""


@cache
def find_interpreter(request: str | None) -> Interpreter:
    """`request` is a version or a path. By default it is the interpreter that runs the host."""
    if request is None:
        return Interpreter(os.path.realpath(sys.executable), sys.version)
    directory = Path(tempfile.gettempdir())
    find = "python", "find", "--no-project", "--system", "--", request
    try:
        try:
            path = request if "/" in request else run_uv(directory, *find).strip()
        except CommandError:
            run_uv(directory, "python", "install", "--no-bin", "--", request)
            path = run_uv(directory, *find).strip()
        code = "import sys; print(sys.executable); print(sys.version)"
        path, version = run_command([path, "-Ic", code], directory).strip().split("\n", 1)
    except CommandError as error:
        raise InputError(f"no interpreter found for {request!r}: {error}") from None
    if tuple(map(int, version.split(".")[:2])) < MIN_PYTHON_VERSION:
        raise InputError(
            f"{request} is Python {version.split()[0]}, and workers need 3.11 or later"
        )
    return Interpreter(os.path.realpath(path), version)


def resolve_versions(
    directory: Path, interpreter: Interpreter, requirements: Sequence[str], preferred: Sequence[str]
) -> list[str]:
    """Pin `requirements` and their dependencies, keeping the `preferred` pins that fit."""
    source, pins = directory / "requirements.in", directory / "requirements.txt"
    source.write_text("\n".join(requirements))
    # uv prefers the versions that the output file already has.
    pins.write_text("\n".join(preferred))
    options = "--quiet", "--no-header", "--no-annotate", "--python", interpreter.path
    run_uv(directory, "pip", "compile", *options, source, "--output-file", pins)
    return pins.read_text().splitlines()
