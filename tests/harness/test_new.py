"""The starters, installed with pip as a user would install them."""

import json
import os
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from algorace.plugins.registry import all_algorithms, find_bundled_suites
from algorace.records import Backend
from algorace.scaffolding.starters import write_backend
from algorace.suite.loading import load_suite
from algorace.validation.conformance import ConformanceCheck
from count_min_plugins import make_plugin, make_suite
from support import ROOT


def run_module(project, *arguments, **env):
    command = [sys.executable, "-m", *map(str, arguments)]
    environment = {**os.environ, **env}
    return subprocess.run(
        command, cwd=project.directory, env=environment, capture_output=True, text=True
    )


def run_mypy(project, *arguments):
    sources = os.pathsep.join(str(ROOT / name) for name in ("harness", "plugins"))
    options = [
        "--strict",
        "--follow-imports=silent",
        "--cache-dir",
        ROOT / ".mypy_cache" / "starter",
    ]
    return run_module(project, "mypy", *options, *arguments, MYPYPATH=sources)


def install_test_and_race(project, name):
    site = project.directory / "site"
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--target", site]
    result = run_module(project, "pip", "install", *offline, f"./{name}")
    assert result.returncode == 0, result.stdout + result.stderr
    result = run_module(project, "pytest", name, PYTHONPATH=str(site))
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
    path = project.directory / name / "race.yaml"
    path.write_text(path.read_text().replace("budget: 2", "rounds: 2"))
    result = project.algorace("run", path, "--out", "out", env={"PYTHONPATH": str(site)})
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("language", ["python", "numba", "cython"])
def test_backend_starter_installs_passes_tests_and_runs(project, language):
    assert project.algorace("new", "backend", "speedy", "--language", language).returncode == 0
    install_test_and_race(project, "speedy")
    assert set(project.results.query("backend == 'speedy'").agreement) == {"exact"}


def test_problem_starter_installs_and_runs(project):
    assert project.algorace("new", "problem", "smoothing").returncode == 0
    install_test_and_race(project, "smoothing")
    assert "metric.residual" in project.results
    assert "The series and its moving mean" in (project.out / "report.html").read_text()


def test_mypy_rejects_backend_that_violates_protocol(project):
    project.algorace("new", "backend", "speedy")
    module = project.directory / "speedy/src/speedy/__init__.py"
    result = run_mypy(project, module.parent)
    assert result.returncode == 0, result.stdout
    module.write_text(module.read_text().replace("def query(", "def lookup("))
    assert "CounterSketch" in run_mypy(project, module.parent).stdout


@pytest.mark.parametrize("name", ["numba", "json", "My Thing", "existing"])
def test_invalid_package_name_writes_nothing(project, name):
    project.write("existing/notes.txt", "mine")
    assert project.algorace("new", "backend", name).returncode == 2
    assert [path.name for path in project.directory.rglob("*")] == ["existing", "notes.txt"]


def test_suite_starter_runs_and_schema_validates_bundled_suites(project):
    assert project.algorace("new", "suite").returncode == 0
    assert project.algorace("new", "suite").returncode == 2
    assert project.algorace("check", "suite.yaml", "--examples", "1").returncode == 0
    schema = json.loads((project.directory / "algorace.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in (project.directory / "suite.yaml", *find_bundled_suites().values()):
        validator.validate(YAML(typ="safe").load(path))
    for old, new in (("width", "widht"), ("zipf", "zip"), ("count_min", "count"), ("budget", "b")):
        text = (project.directory / "suite.yaml").read_text().replace(old, new)
        assert not validator.is_valid(YAML(typ="safe").load(text))


def test_broken_and_duplicate_plugins_are_reported_and_isolated(project):
    project.write("site/clash.py", make_plugin())
    project.write("site/broken.py", "raise RuntimeError('no licence')")
    project.write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    project.write(
        "site/extra-1.dist-info/entry_points.txt", "[algorace]\ncython=clash\nbroken=broken"
    )
    env = {"PYTHONPATH": str(project.directory / "site")}
    listing = project.algorace("list", env=env).stdout
    assert "raised RuntimeError: no licence" in listing
    assert "the name 'cython' is taken by algorace: rename the entry point in extra" in listing
    assert project.race(make_suite(["python", "cython"]), env=env).returncode == 0


def test_every_algorithm_has_typed_conforming_starter(project):
    algorithms = [pair for pair in all_algorithms() if pair[0] != "function"]
    modules = []
    for index, (problem, algorithm) in enumerate(algorithms):
        name = f"starter{index}"
        write_backend(project.directory / name, "python", problem, algorithm)
        suite = YAML(typ="safe").load(project.directory / name / "race.yaml")
        assert load_suite(suite | {"backends": ["python"]}).cases[0].algorithm == algorithm
        modules.append(project.directory / name / "src" / name)
        plugin = Backend(name, str(modules[-1] / "__init__.py"))
        if algorithm != "count_min":
            check = ConformanceCheck(problem, algorithm, plugin, Backend("python"))
            result = check.run_examples(3, None, lambda: None, lambda _script: None)
            assert (result.standing.status, result.passed_count > 0) == ("ok", True), algorithm
    result = run_mypy(project, *modules)
    assert result.returncode == 0, result.stdout


def test_starter_for_other_problem_installs_and_runs(project):
    options = "--problem", "clusterer", "--algorithm", "gmm", "--language", "cython"
    assert project.algorace("new", "backend", "speedy", *options).returncode == 0
    install_test_and_race(project, "speedy")
    assert set(project.results.algorithm) == {"gmm"}
