"""Importing user code that is named as "file.py:name" or "module:name"."""

import importlib.util
import os
import sys
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from algorace_worker.cython_files import build_cython_file
from algorace_worker.errors import PluginError, format_unknown_name

CODE_ROOT_VARIABLE = "ALGORACE_CODE_ROOT"
"""On a cluster's machine, it names the directory that holds copies of the client's code."""
SUITE_DIRECTORY_VARIABLE = "ALGORACE_SUITE_DIRECTORY"
"""It names the directory in which to look for a module that is not installed."""
CODE_SUFFIXES = (".py", ".pyx", ".so")
MAX_SUGGESTED_NAMES = 40


def map_remote_path(path: Path, code_root: str | Path | None = None) -> Path:
    """Where the file that the client knows by this absolute path is on this machine."""
    code_root = code_root or os.environ.get(CODE_ROOT_VARIABLE)
    return Path(f"{code_root}{path}") if code_root and path.is_absolute() else path


def list_sibling_modules(path: Path) -> list[Path]:
    """A user's file, and the modules and packages beside it, any of which it may import."""
    packages = (marker.parent for marker in path.parent.glob("*/__init__.py"))
    files = [*path.parent.iterdir(), *(file for package in packages for file in package.rglob("*"))]
    suffixes = (*CODE_SUFFIXES, ".pxd", ".pxi", ".h")
    return sorted(file for file in files if file.suffix in suffixes and file.is_file())


@cache
def import_extension(name: str, path: str, directory: Path | None = None) -> ModuleType:
    """Import a compiled module, whose `name` is built into it. Its siblings are in `directory`."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    if directory:
        sys.path.insert(0, str(directory))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_file(path: Path) -> ModuleType:
    """Import a user's file as Python would run it, with its siblings importable."""
    path = map_remote_path(path)
    directory = path.parent
    if path.suffix == ".pyx":
        path = build_cython_file(path).library
    if path.suffix == ".so":
        return import_extension(path.name.partition(".")[0], str(path), directory)
    name = path.stem.replace(".", "_")
    while loaded := sys.modules.get(name):
        if getattr(loaded, "__file__", None) == str(path):
            return loaded
        name = f"_algorace_{name}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise PluginError(f"{path.name} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    # Bytecode is validated by size and whole seconds, so it could hide a quick edit from a rerun.
    previous_setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        sys.dont_write_bytecode = previous_setting
    return module


def split_target(target: str) -> tuple[str, str]:
    """The file or module, and the name in it."""
    module_name, _, name = target.rpartition(":")
    if not module_name or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f'expected "file.py:name" or "module:name", got {target!r}')
    return module_name, name


def load_target(target: str) -> Any:
    module_name, name = split_target(target)
    is_file = module_name.endswith(CODE_SUFFIXES)
    if not is_file and (directory := os.environ.get(SUITE_DIRECTORY_VARIABLE)) not in (
        None,
        *sys.path,
    ):
        sys.path.append(str(directory))
    module = import_file(Path(module_name)) if is_file else import_module(module_name)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        message = format_unknown_name("name", name, names[:MAX_SUGGESTED_NAMES])
        raise PluginError(f"in {Path(module_name).name}, {message}") from None


def load_callable(target: str) -> Any:
    function = load_target(target)
    if not callable(function):
        raise PluginError(f"{split_target(target)[1]} is not a function or a class")
    return function
