"""A project at one revision: its wheel, or else its plain source files."""

import email
import shutil
import tomllib
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from algorace.environments.cache import Cache
from algorace.environments.git import Snapshot
from algorace.environments.uv import Interpreter, run_uv
from algorace.errors import InputError

TEST_GROUP_NAMES = ("test", "tests", "testing", "bench", "benchmark", "benchmarks")


@dataclass(frozen=True)
class BuiltProject:
    directory: Path
    """It holds the wheel, or the source files under `source`."""
    wheel: str | None = None
    name: str = ""
    requirements: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """The modules in the wheel, as relative paths."""


def read_pyproject(directory: Path) -> dict[str, Any]:
    path = directory / "pyproject.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def is_buildable(directory: Path) -> bool:
    """A `pyproject.toml` may hold only the settings of tools."""
    try:
        keys = read_pyproject(directory).keys()
    except ValueError:
        return True  # The build will say what is wrong with the file.
    return bool(keys & {"project", "build-system"}) or (directory / "setup.py").is_file()


def find_project_directory(directory: Path, root: Path) -> Path:
    """The nearest directory above `directory` that can be built, or else the repository's root."""
    candidates = (each for each in (directory, *directory.parents) if each.is_relative_to(root))
    return next(filter(is_buildable, candidates), root)


def _build_wheel(directory: Path, source: Path, interpreter: Interpreter, lock: int) -> Any:
    options = "--wheel", "--python", interpreter.path, "--out-dir", directory
    run_uv(directory, "build", *options, source, lock=lock)
    (wheel,) = directory.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        path = next(n for n in names if n.endswith(".dist-info/METADATA") and n.count("/") == 1)
        metadata = email.message_from_bytes(archive.read(path))
    return {
        "wheel": wheel.name,
        "name": canonicalize_name(metadata["Name"]),
        "requirements": metadata.get_all("Requires-Dist", []),
        "files": [name for name in names if name.endswith((".py", ".so")) and ".data/" not in name],
    }


def build_project(
    cache: Cache,
    snapshot: Snapshot,
    subdirectory: Path,
    interpreter: Interpreter,
    label: str,
    on_build: Callable[[str], None],
) -> BuiltProject:
    def build(directory: Path, lock: int) -> Any:
        on_build(f"building {label}")
        checkout = directory / "source"
        snapshot.check_out(checkout)
        if not is_buildable(checkout / subdirectory):
            return {}
        content = _build_wheel(directory, checkout / subdirectory, interpreter, lock)
        shutil.rmtree(checkout)
        return content

    key = [snapshot.key, str(subdirectory), interpreter.path, interpreter.version]
    item = cache.get_item("build", key, label, build)
    content = {k: tuple(v) if isinstance(v, list) else v for k, v in item.content.items()}
    return BuiltProject(item.directory, **content)  # type: ignore[arg-type]


def list_test_requirements(directory: Path) -> list[str]:
    """The dependency groups and extras of a project that its benchmarks may need."""
    try:
        pyproject = read_pyproject(directory)
    except ValueError as error:
        raise InputError(f"{directory / 'pyproject.toml'}: {error}") from None
    project, groups = pyproject.get("project", {}), pyproject.get("dependency-groups", {})
    extras, project_name = project.get("optional-dependencies", {}), project.get("name", "")
    visited: set[tuple[int, str]] = set()

    def expand_group(table: dict[str, Any], name: str) -> Iterator[str]:
        if (id(table), name) in visited:
            return
        visited.add((id(table), name))
        for item in table.get(name, ()):
            if isinstance(item, dict):
                yield from expand_group(groups, item["include-group"])
            elif canonicalize_name(Requirement(item).name) != canonicalize_name(project_name):
                yield item
            else:
                for extra in Requirement(item).extras:
                    yield from expand_group(extras, extra)

    tables = groups, extras
    return sorted({r for t in tables for name in TEST_GROUP_NAMES for r in expand_group(t, name)})
