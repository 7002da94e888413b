"""The installed plugins. Nothing here imports a backend."""

import contextlib
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

import pluggy

from algorace.errors import InputError, PluginError, format_unknown_name
from algorace.hookspecs import HostHooks, Reporter
from algorace.problem import Algorithm, Problem
from algorace_worker.loader import import_file

file_problem_names: set[str] = set()
"""The names of the problems that this process has loaded from files."""


@cache
def _read_entry_points() -> Any:
    return entry_points()


def get_distribution_name(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "unknown"


@cache
def get_entry_points(group: str) -> dict[str, EntryPoint]:
    """A group's entry points by name. A duplicate name is kept, as "name (distribution)"."""
    points = list(_read_entry_points().select(group=group))
    if len({point.name for point in points}) < len(points):
        points.sort(key=lambda point: (get_distribution_name(point) != "algorace", point.value))
    by_name: dict[str, EntryPoint] = {}
    for point in points:
        is_duplicate = point.name in by_name
        name = f"{point.name} ({get_distribution_name(point)})" if is_duplicate else point.name
        by_name[name] = point
    return by_name


def _call_host_hook(name: str, load: Callable[[], object], hook: str) -> Any:
    manager = pluggy.PluginManager("algorace")
    manager.add_hookspecs(HostHooks)
    try:
        manager.register(load())
        registered = getattr(manager.hook, hook)()
    except Exception as error:
        raise PluginError(f"plugin {name!r} failed to load: {error!r}") from error
    if registered is None:
        raise PluginError(
            f"plugin {name!r} registers nothing: "
            f"it needs a function {hook}() decorated with @algorace.hookimpl"
        )
    return registered


def list_problem_names() -> list[str]:
    return list(get_entry_points("algorace.problems"))


@cache
def load_problem(name: str) -> Problem:
    """`name` is an entry point's, or the absolute path of a file."""
    problem: Problem
    if name.endswith(".py"):
        problem = _call_host_hook(
            Path(name).name, partial(import_file, Path(name)), "algorace_problem"
        )
        file_problem_names.add(problem.name)
        return problem
    points = get_entry_points("algorace.problems")
    if name not in points:
        raise InputError(format_unknown_name("problem", name, points))
    problem = _call_host_hook(name, points[name].load, "algorace_problem")
    return problem


@cache
def load_algorithm(problem: str, algorithm: str) -> Algorithm[Any, Any]:
    return load_problem(problem).algorithm(algorithm)


def all_algorithms() -> list[tuple[str, str]]:
    """List each (problem, algorithm) pair, except those of problems that fail to load."""
    pairs = []
    for name in list_problem_names():
        with contextlib.suppress(PluginError):
            pairs += [(name, algorithm.name) for algorithm in load_problem(name).algorithms]
    return pairs


def reporter_names() -> list[str]:
    return list(get_entry_points("algorace.reporters"))


def load_reporter(name: str, group: str = "algorace.reporters") -> Reporter:
    return _call_host_hook(name, get_entry_points(group)[name].load, "algorace_reporter")


def load_view(name: str) -> Reporter:
    """A reporter for something other than a run directory, such as a notebook's cell."""
    return load_reporter(name, "algorace.views")


def find_bundled_suites() -> dict[str, Path]:
    directories = (
        Path(str(files(point.module))) for point in get_entry_points("algorace.suites").values()
    )
    return {
        path.stem: path for directory in directories for path in sorted(directory.glob("*.yaml"))
    }
