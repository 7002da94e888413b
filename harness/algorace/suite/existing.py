"""Detecting a pytest or asv suite, and reading its configuration."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from algorace.errors import InputError

ASV_CONFIG = "asv.conf.json"
_UNSUPPORTED_ASV_KEYS = (
    *("build_command", "install_command", "uninstall_command", "include", "exclude"),
    *("conda_environment_file", "conda_channels", "pythons", "plugins"),
)
_JSON_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_JSON_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[\]}])')


@dataclass(frozen=True)
class ExistingSuite:
    kind: Literal["pytest", "asv"]
    name: str
    path: Path
    """The file or directory of benchmarks."""
    project_directory: Path
    requirements: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    timeout: float | None = None
    warnings: tuple[str, ...] = ()


def _read_asv_config(path: Path) -> dict[str, Any]:
    try:
        text = _JSON_COMMENT.sub(lambda match: match[1] or "", path.read_text(encoding="utf-8-sig"))
        config = json.loads(_JSON_TRAILING_COMMA.sub(lambda match: match[1] or "", text))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path}: expected asv's settings, as a JSON object")
    return config


def _load_asv_suite(path: Path) -> ExistingSuite:
    config = _read_asv_config(path)
    benchmark_directory = (path.parent / config.get("benchmark_dir", "benchmarks")).resolve()
    if not benchmark_directory.is_dir():
        raise InputError(f"{path}: `benchmark_dir` {benchmark_directory} does not exist")
    ignored = [f"`{key}`" for key in _UNSUPPORTED_ASV_KEYS if config.get(key)]
    matrix = dict(config.get("matrix", {}))
    variables = matrix.pop("env", {}) | matrix.pop("env_nobuild", {})
    packages = matrix.pop("req", {}) | matrix
    first_values = {}
    for name, values in (packages | variables).items():
        first_values[name], *others = (values or [""]) if isinstance(values, list) else [values]
        if others:
            ignored.append(f"all but the first value of {name} in `matrix`")
    requirements = [
        name.removeprefix("pip+") + (f"=={version}" if version else "")
        for name in packages
        if (version := first_values[name]) is not None
    ]
    # The harness varies the hash seed itself, and gives a round's entries the same one.
    variables.pop("PYTHONHASHSEED", None)
    repository = path.parent / str(config.get("repo", "."))
    return ExistingSuite(
        "asv",
        str(config.get("project", path.parent.name)),
        benchmark_directory,
        (
            (repository if repository.is_dir() else path.parent) / config.get("repo_subdir", "")
        ).resolve(),
        tuple(requirements),
        tuple((name, str(first_values[name])) for name in variables if first_values[name]),
        config.get("default_benchmark_timeout"),
        (f"{path.name}: not supported, and ignored: {', '.join(ignored)}",) if ignored else (),
    )


def find_existing_suite(path: Path) -> ExistingSuite | None:
    """`None` if `path` is neither an asv project nor a pytest file or directory."""
    path = path.resolve()
    if (path / ASV_CONFIG).is_file():
        return _load_asv_suite(path / ASV_CONFIG)
    if path.is_file() and re.fullmatch(r"asv.*\.jsonc?|.*\.conf\.jsonc?", path.name):
        return _load_asv_suite(path)
    if path.is_dir() or (path.suffix == ".py" and path.is_file()):
        return ExistingSuite("pytest", path.stem, path, path if path.is_dir() else path.parent)
    return None
