"""Refusing a cluster whose software differs from the client's."""

import platform
import re
from collections.abc import Mapping, Sequence
from importlib import metadata

from algorace.errors import InputError
from algorace.plugins.registry import get_distribution_name, get_entry_points
from algorace.records import Case

CORE = ("algorace", "cloudpickle", "numba", "numpy", "pydantic", "pyperf", "scipy")

Versions = dict[str, str | None]


def list_packages(cases: Sequence[Case]) -> list[str]:
    """The packages that these cases' timings depend on."""
    backends = {entry.backend.address for case in cases for entry in case.entries}
    problems = {case.problem for case in cases}
    points = [point for name, point in get_entry_points("algorace").items() if name in backends]
    points += [
        point for name, point in get_entry_points("algorace.problems").items() if name in problems
    ]
    # A peer's library is the requirement of the extra that has its name.
    extras = (
        re.match(r'([\w.-]+).*extra == "(.*)"', r) for r in metadata.requires("algorace") or ()
    )
    peers = (extra[1] for extra in extras if extra and extra[2] in backends)
    return sorted({*CORE, *map(get_distribution_name, points), *peers})


def read_versions(packages: Sequence[str]) -> Versions:
    found: Versions = {"python": ".".join(platform.python_version_tuple()[:2])}
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = None
    return found


def require_same_versions(expected: Versions, workers: Mapping[str, Versions]) -> None:
    differences = [
        f"  {address}: {name} is {actual.get(name) or 'absent'}, and {version or 'absent'} here"
        for address, actual in workers.items()
        for name, version in expected.items()
        if actual.get(name) != version
    ]
    if differences:
        raise InputError(
            "\n".join(["the cluster's versions differ from these:", *differences[:30]])
        )
