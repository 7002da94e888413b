"""Rendering the templates of `algorace new`. No existing file is overwritten."""

import importlib.util
import json
import keyword
import re
import shlex
from pathlib import Path

import jinja2

from algorace.errors import InputError
from algorace.plugins.registry import (
    find_bundled_suites,
    get_entry_points,
    load_algorithm,
    load_problem,
)
from algorace.scaffolding.delegation import format_members, list_imports
from algorace.suite.document import read_document
from algorace.suite.json_schema import format_json_schema

SCHEMA_FILE_NAME = "algorace.schema.json"


def render_template(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    return environment.get_template(f"{template}.jinja").render(**values)


def write_new_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _choose_package_name(directory: Path, group: str) -> str:
    name = directory.name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_]*[a-z0-9]", name) or keyword.iskeyword(name):
        raise InputError(f"{directory.name!r} cannot name a package: use lower case, digits and _")
    module_spec = importlib.util.find_spec(name)
    if name in get_entry_points(group) or (module_spec and module_spec.origin):
        raise InputError(f"the name {name!r} is already in use; choose another")
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists")
    return name


def _write_package(directory: Path, files: dict[str, str], **values: object) -> str:
    for path, template in files.items():
        write_new_file(directory / path, render_template(template, **values))
    argument = shlex.quote(str(directory) if directory.is_absolute() else f"./{directory}")
    return (
        f"Wrote {directory}. Next:\n"
        f"  pip install pytest --editable {argument}\n"
        f"  pytest {argument}\n"
        f"  algorace run {argument}/race.yaml"
    )


def write_suite(path: Path) -> str:
    path = path if path.suffix else path.with_suffix(".yaml")
    write_new_file(path, render_template("suite.yaml", schema=SCHEMA_FILE_NAME))
    if not path.with_name(SCHEMA_FILE_NAME).exists():
        write_new_file(path.with_name(SCHEMA_FILE_NAME), format_json_schema())
    return f"Wrote {path}. Next:\n  algorace run {shlex.quote(str(path))}"


def _find_example(problem: str, algorithm: str) -> tuple[str, str]:
    """The `data` and `params` of the algorithm's benchmark in the `quick` suite, as YAML."""
    for benchmark in reversed(read_document(find_bundled_suites()["quick"]).content["benchmarks"]):
        if (benchmark["problem"], benchmark["algorithm"]) == (problem, algorithm):
            return json.dumps(benchmark["data"]), json.dumps(benchmark.get("params", {}))
    return json.dumps(
        {"generator": next(iter(load_algorithm(problem, algorithm).generators))}
    ), "{}"


def write_backend(directory: Path, language: str, problem: str, algorithm: str | None) -> str:
    definition = load_algorithm(problem, algorithm or load_problem(problem).algorithms[0].name)
    if definition.protocol is None:
        raise InputError(f"{problem}'s {definition.name} has no `protocol` to write a starter from")
    name = _choose_package_name(directory, "algorace")
    # count-min has a complete implementation, as the worked example.
    if definition.name == "count_min":
        plugin = "plugin.py"
        kernels = {"cython": {"pyx": "cython", "pyi": "cython"}}.get(language, {"py": "kernels"})
    else:
        plugin = "delegating.py"
        suffixes = {"python": [], "numba": ["py"], "cython": ["pyx", "pyi"]}[language]
        kernels = dict.fromkeys(suffixes, "example_kernel")
    files = {
        "pyproject.toml": "pyproject.toml",
        "race.yaml": "backend/race.yaml",
        f"src/{name}/__init__.py": f"backend/{plugin}",
        f"tests/test_{name}.py": "tests.py",
        **{f"src/{name}/kernels.{k}": f"backend/{stem}.{k}" for k, stem in kernels.items()},
    }
    data, example_params = _find_example(problem, definition.name)
    return _write_package(
        directory,
        files,
        name=name,
        kind="backend",
        language=language,
        problem=problem,
        algorithm=definition.name,
        class_name=type(definition).__name__,
        params=definition.params,
        protocol=definition.protocol,
        imports=list(list_imports(definition.protocol)),
        members=format_members(definition.protocol),
        data=data,
        example_params=example_params,
    )


def write_problem(directory: Path) -> str:
    name = _choose_package_name(directory, "algorace.problems")
    files = {
        "pyproject.toml": "pyproject.toml",
        "race.yaml": "problem/race.yaml",
        f"src/{name}/__init__.py": "problem/init.py",
        f"src/{name}/problem.py": "problem/problem.py",
        f"src/{name}/loop.py": "problem/loop.py",
        f"src/{name}/cumulative.py": "problem/cumulative.py",
        f"tests/test_{name}.py": "tests.py",
    }
    return _write_package(directory, files, name=name, kind="problem", language="python")
