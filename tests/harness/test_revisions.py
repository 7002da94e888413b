"""Racing revisions and environments of a real repository, through the command."""

import subprocess
import sys
import threading
import time

import pytest

from algorace.environments.cache import Cache, list_cache_items
from algorace.environments.git import take_snapshot
from repositories import PYPROJECT, find_other_python

BOTH = "--revision", "old", "--revision", "."


def get_rows(repository):
    return repository.results.set_index("backend")


@pytest.mark.parametrize(
    ("package_directory", "is_buildable"), [("mylib", True), ("src/mylib", True), ("mylib", False)]
)
def test_each_entry_times_its_own_revision(repository, package_directory, is_buildable):
    repository.initialize(package_directory, is_buildable=is_buildable).write_library(passes=10)
    commit = repository.commit(tag="old")
    repository.write_library(passes=40)
    # The old revision's copy of the benchmark would not do this.
    repository.write("bench.py", "import mylib\ndef run(): return mylib.count(300)")
    files = repository.read_files()
    done = repository.run("suite.yaml", *BOTH, "--fail-slower", "50%")
    assert done.returncode == 1, done.stdout + done.stderr
    rows = get_rows(repository)
    assert rows.verdict.to_dict() == {"old": "baseline", ".": "slower"}
    assert 0.2 < rows.speedup["."] < 0.33
    assert list(rows.agreement) == ["exact", "exact"]
    assert list(rows.commit) == [commit, f"{commit}-dirty"]
    assert repository.read_files() == files
    summary = (repository.out / "summary.md").read_text()
    assert summary.index("slower (fails)") < summary.index("All results")
    assert commit in (repository.out / "report.html").read_text()


def test_an_equal_revision_passes_and_a_second_run_builds_nothing(repository):
    repository.initialize().write_library()
    repository.commit(tag="old")
    repository.write_library(extra="# A comment.")
    first = repository.run("suite.yaml", *BOTH, "--fail-slower", "30%")
    assert first.returncode == 0, first.stdout + first.stderr
    assert "building" in first.stderr
    assert "Rows that stayed undecided: 0" in first.stdout
    second = repository.run("suite.yaml", *BOTH, "--fail-slower", "30%")
    assert "building" not in second.stderr and "1 already finished" in second.stderr


def test_a_changed_answer_fails_and_a_failed_build_stops_no_other_entry(repository):
    repository.initialize().write_library()
    repository.commit(tag="old")
    repository.write("pyproject.toml", PYPROJECT.format(dependencies="[not toml"))
    repository.commit(tag="broken")
    repository.write("pyproject.toml", PYPROJECT.format(dependencies=[]))
    repository.write_library(error=1)
    done = repository.run("suite.yaml", *BOTH, "--revision", "broken", "--fail-slower", "5%")
    assert done.returncode == 1
    rows = get_rows(repository)
    assert rows.status.to_dict() == {"old": "ok", ".": "disagrees", "broken": "error"}
    assert "does not build" in rows.message["broken"]
    assert "missing comma" in (repository.out / "logs" / "build.log").read_text()
    assert "1 wrong, 1 broken" in done.stdout


def test_a_module_that_a_revision_lacks_is_not_taken_from_the_working_tree(repository):
    repository.initialize(is_buildable=False).write_library()
    repository.commit(tag="old")
    repository.write("newlib.py", "def count(): return 1")
    repository.write("bench.py", "import newlib\ndef run(): return newlib.count()")
    done = repository.run("suite.yaml", *BOTH, "--fail-slower", "5%")
    assert "revision old has no module 'newlib'" in get_rows(repository).message["old"]
    assert done.returncode == 1, "nothing was compared, so the gate must not pass"


def test_a_file_of_the_library_comes_from_the_revision_even_if_the_suite_names_it(repository):
    repository.initialize("src/mylib").write_library(passes=40)
    repository.commit(tag="old")
    repository.write_library(passes=10)
    suite = (repository.directory / "suite.yaml").read_text()
    repository.race(suite.replace("bench.py:run", "src/mylib/__init__.py:count"), *BOTH)
    assert get_rows(repository).speedup["."] > 3


@pytest.mark.parametrize(
    ("benchmark", "message"),
    [
        ("def run(): return 1", "imports nothing from revision"),
        ("from src.mylib.core import run", "not from revision"),
    ],
)
def test_timing_only_the_working_tree_is_refused(repository, benchmark, message):
    repository.initialize("src/mylib").write_library()
    repository.write("src/mylib/core.py", "def run(): return 1")
    repository.commit(tag="old")
    repository.write("bench.py", benchmark)
    assert repository.run("suite.yaml", *BOTH).returncode == 1
    assert repository.results.message.str.contains(message).all()


def test_each_environment_makes_its_own_instances_of_the_library(repository):
    box = """
class Box:
    def __init__(self, n): self.{0} = n
    def __eq__(self, other): return self.{0} == other.{0}
    def __repr__(self): return f"Box({{self.{0}}})"
    def double(self): return Box(2 * self.{0})
"""
    repository.initialize("src/mylib").write_library(extra=box.format("_size"))
    repository.commit(tag="old")
    repository.write_library(extra=box.format("_length"))
    repository.write(
        "bench.py",
        """
        import mylib
        def make_args(n): return mylib.Box(n)
        def run(box): return box.double()
        """,
    )
    suite = """
        measure: {rounds: 3}
        benchmarks:
          - {problem: function, data: {generator: "bench.py:make_args", n: 7},
             backends: {old: {name: "bench.py:run", revision: old},
                        new: {name: "bench.py:run", revision: .}}}
        """
    done = repository.race(suite)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(repository.results.agreement) == ["exact", "exact"]


def test_revisions_get_the_same_version_of_a_dependency(repository):
    repository.initialize(dependencies=["iniconfig"]).write_library()
    repository.commit(tag="old")
    repository.write("pyproject.toml", PYPROJECT.format(dependencies=["iniconfig<2"]))
    repository.write(
        "bench.py",
        """
        import importlib.metadata, mylib
        def run(): return importlib.metadata.version("iniconfig")
        """,
    )
    assert repository.run("suite.yaml", *BOTH, "--budget", "0").returncode == 0
    assert list(repository.results.agreement) == ["exact", "exact"]


def test_interpreters_requirements_and_variables_are_reported_without_secrets(project):
    python, version = find_other_python()
    project.write(
        "mine.py",
        """
        import os, iniconfig
        def run(): return os.environ["MODE"] + os.environ.get("TOKEN", "")
        """,
    )
    done = project.race(
        f"""
        measure: {{rounds: 3}}
        benchmarks:
          - problem: function
            backends:
              a: {{name: "mine.py:run", requirements: iniconfig==2.0.0, env: {{MODE: 1}}}}
              b: {{name: "mine.py:run", requirements: [iniconfig==1.1.1], python: {python},
                  env: {{MODE: 1, TOKEN: hunter2-secret}}}}
        """
    )
    rows = get_rows(project)
    assert rows.status.to_dict() == {"a": "ok", "b": "disagrees"}, done.stdout + done.stderr
    assert list(rows.packages) == ["iniconfig==2.0.0", "iniconfig==1.1.1"]
    assert (rows.python["b"], rows.env["b"]) == (version, "MODE=1 TOKEN=${TOKEN}")
    texts = [path.read_text() for path in project.out.rglob("*") if path.is_file()]
    assert not any("hunter2" in text for text in [*texts, done.stdout, done.stderr])


def test_a_compiled_project_is_built_for_each_revision(repository):
    source = """
#include <Python.h>
static PyObject *count(PyObject *self, PyObject *unused) { return PyLong_FromLong(VALUE); }
static PyMethodDef methods[] = {{"count", count, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "mylib", 0, -1, methods};
PyMODINIT_FUNC PyInit_mylib(void) { return PyModule_Create(&module); }
"""
    repository.initialize(is_buildable=False)
    repository.write(
        "setup.py",
        """
        from setuptools import Extension, setup
        setup(name="mylib", version="1", py_modules=[], ext_modules=[Extension("mylib", ["m.c"])])
        """,
    )
    repository.write("m.c", source.replace("VALUE", "41"))
    repository.commit(tag="old")
    repository.write("m.c", source.replace("VALUE", "42"))
    repository.run("suite.yaml", *BOTH)
    assert "expected 41, got 42" in get_rows(repository).message["."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--revision", "nowhere"], "has no revision 'nowhere'"),
        (["--revision", "--output=x"], "has no revision"),
        (["--python", "3.99"], "no interpreter found for '3.99'"),
        (["--env", "MODE"], "NAME=VALUE"),
        (["--fail-slower", "5%"], "needs a baseline and another entry"),
    ],
)
def test_bad_options_exit_with_2(repository, arguments, message):
    repository.initialize().write_library()
    repository.commit()
    done = repository.run("suite.yaml", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_snapshot_has_the_working_trees_changes_and_no_output(repository, tmp_path_factory):
    repository.initialize().write_library()
    repository.write(".gitignore", "ignored.txt")
    repository.commit()
    clean_key = take_snapshot(repository.directory, ".").key
    repository.write("runs/1/run.json", "{}")
    repository.write("ignored.txt", "")
    assert take_snapshot(repository.directory, ".").key == clean_key
    repository.write("new file.py", "")
    (repository.directory / "bench.py").unlink()
    copy = tmp_path_factory.mktemp("copy") / "source"
    take_snapshot(repository.directory, ".").check_out(copy)
    expected = {".git", ".gitignore", "mylib", "new file.py", "pyproject.toml", "suite.yaml"}
    assert {path.name for path in copy.iterdir()} == expected


def test_a_shallow_clone_and_a_submodule_are_checked_out(repository, tmp_path_factory):
    repository.initialize().write_library()
    repository.commit()
    parent = type(repository)(tmp_path_factory.mktemp("parent")).initialize()
    allow_files = "-c", "protocol.file.allow=always"
    parent.git(*allow_files, "submodule", "--quiet", "add", str(repository.directory), "vendored")
    parent.commit()
    parent.commit()
    shallow = tmp_path_factory.mktemp("shallow")
    url = parent.directory.as_uri()
    parent.git(*allow_files, "clone", "-q", "--depth=1", "--recurse-submodules", url, str(shallow))
    copy = tmp_path_factory.mktemp("copy") / "source"
    take_snapshot(shallow, "HEAD").check_out(copy)
    assert (copy / "vendored" / "mylib" / "__init__.py").is_file()


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ALGORACE_CACHE_DIR", str(tmp_path))
    return tmp_path / "environments"


def test_concurrent_requests_build_an_item_once(cache_directory):
    builds = []

    def build(directory, _lock):
        builds.append(directory)
        time.sleep(0.2)
        return "built"

    def get_item():
        with Cache() as cache:
            contents.append(cache.get_item("build", 1, "", build).content)

    contents, threads = [], [threading.Thread(target=get_item) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(builds), contents) == (1, ["built"] * 3)


def test_a_killed_build_is_never_used(cache_directory, project):
    script = project.write(
        "killed.py",
        """
        import os
        from algorace.environments.cache import Cache
        def build(directory, lock):
            (directory / "half").touch()
            os.kill(os.getpid(), 9)
        Cache().get_item("build", 1, "", build)
        """,
    )
    assert subprocess.run([sys.executable, script]).returncode == -9
    assert list(cache_directory.glob("*/half")) and not list_cache_items()
    with Cache() as cache:
        item = cache.get_item("build", 1, "", lambda directory, _: [*map(str, directory.iterdir())])
    assert item.content == []


def test_prune_keeps_what_is_recent_or_in_use(cache_directory, project):
    with Cache() as cache:
        cache.get_item("build", 1, "first item", lambda *_: None)
    assert "first item" in project.algorace("cache", "list").stdout
    assert "Deleted 0" in project.algorace("cache", "prune").stdout
    with Cache() as cache:
        cache.get_item("build", 2, "in use", lambda *_: None)
        assert "Deleted 1" in project.algorace("cache", "prune", "--all").stdout
    assert [item.description for item in list_cache_items()] == ["in use"]
