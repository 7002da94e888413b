"""Suites that were written for pytest-benchmark, pytest-codspeed and asv."""

import pytest

from support import Project

QUICK = "--precision", "50%", "--budget", "1"
CONFTEST = """
import pathlib, pytest

@pytest.fixture(scope="session")
def resource(tmp_path_factory):
    log = pathlib.Path(__file__).with_name("fixture.log")
    log.open("a").write("open\\n")
    yield [3, 1, 2]
    log.open("a").write("close\\n")
"""
TESTS = """
import itertools, sqlite3, time, pytest
from unittest import mock

@pytest.mark.parametrize("n", [10, 1000])
@pytest.mark.benchmark(group="sums")
def test_builtin(benchmark, n):
    assert benchmark(sum, range(n)) == n * (n - 1) // 2

@pytest.mark.parametrize("n", [10, 1000])
def test_formula(benchmark, n):
    benchmark.group = "sums"
    benchmark(lambda: n * (n - 1) // 2 + (n == 10))

def test_fixture(benchmark, resource):
    assert benchmark(sorted, resource, reverse=True) == [3, 2, 1]
    assert benchmark.stats.stats.mean > 0

def test_context(benchmark):
    with mock.patch("os.getcwd", lambda: "patched"), sqlite3.connect(":memory:") as connection:
        def call():
            import os
            assert os.getcwd() == "patched"
            return connection.execute("select 1").fetchone()
        benchmark(call)
    connection.close()

def test_setup(benchmark):
    def setup():
        time.sleep(0.003)
        return ([1],), {}
    calls = []
    benchmark.pedantic(list.pop, setup=setup, teardown=calls.append, rounds=3)
    assert calls == [[]] * 3

def test_single_use(benchmark):
    items = [0.004]
    benchmark.pedantic(lambda: time.sleep(items.pop()))

def test_unstable(benchmark):
    benchmark(time.time_ns)

@pytest.mark.benchmark
def test_marker_only(resource):
    sorted(resource)

def test_wrong(benchmark):
    assert benchmark(abs, -1) == 2

@pytest.mark.skip(reason="not today")
def test_skipped(benchmark):
    benchmark(abs, -1)

def test_ordinary():
    raise RuntimeError
"""


@pytest.fixture(scope="module")
def pytest_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pytest"))
    project.write(
        "pytest.ini", "[pytest]\naddopts = --cov=x -n 4\nfilterwarnings = error::UserWarning"
    )
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/test_all.py", TESTS)
    project.write("tests/test_broken.py", "import no_such_module")
    project.done = project.algorace("run", "tests", "--out", "out", *QUICK)
    project.rows = project.results.assign(
        name=lambda rows: rows.benchmark.str.removeprefix("tests/test_all.py::test_")
    ).set_index("name")
    return project


def test_pytest_benchmarks_run_with_their_fixtures_skips_and_assertions(pytest_project):
    rows = pytest_project.rows
    failed = rows[rows.status != "ok"]
    assert failed.status.to_dict() == {
        "wrong": "error",
        "skipped": "skipped",
        "tests/test_broken.py": "error",
    }, failed.message.tolist()
    assert "assert benchmark(abs, -1) == 2" in failed.message["wrong"]
    assert "not today" in failed.message["skipped"]
    assert "no_such_module" in failed.message["tests/test_broken.py"]
    timed = {"sums", "fixture", "context", "setup", "single_use", "unstable", "marker_only"}
    assert set(rows[rows["rank"].notna()].index) == timed
    assert pytest_project.done.returncode == 1


def test_set_up_is_not_timed_and_a_single_use_call_gets_new_arguments(pytest_project):
    assert pytest_project.rows.time_s["setup"] < 0.001
    assert 0.004 <= pytest_project.rows.time_s["single_use"] < 0.02


def test_a_group_races_and_a_different_answer_is_only_shown(pytest_project):
    rows = pytest_project.rows.loc["sums"].astype({"case": int}).set_index(["case", "backend"])
    assert rows.verdict[1000, "test_formula"] == "faster"
    assert rows.agreement[1000, "test_formula"] == "exact"
    assert "expected 45, got 46" in rows.message[10, "test_formula"]
    assert "expected 45, got 46" in pytest_project.done.stdout


def test_session_fixtures_are_torn_down_and_nothing_is_cached_in_the_project(pytest_project):
    events = (pytest_project.directory / "tests" / "fixture.log").read_text().split()
    assert events.count("open") == events.count("close") > 0
    assert not list(pytest_project.directory.rglob("*cache*"))


def test_skips_alone_do_not_fail_a_pytest_suite(project):
    project.write("test_it.py", TESTS)
    done = project.algorace("run", "test_it.py", "--out", "out", "-k", "::test_s", *QUICK)
    assert (done.returncode, set(project.results.status)) == (0, {"ok", "skipped"})


def test_keyword_does_not_hide_a_module_that_fails_to_import(project):
    project.write("test_it.py", "import absent_library\ndef test_sum(benchmark): pass")
    done = project.algorace("run", "test_it.py", "--out", "out", "-k", "test_sum", *QUICK)
    assert done.returncode == 1
    assert "No module named 'absent_library'" in done.stdout


def test_a_pytest_suite_in_a_flat_package_races_revisions_and_their_answers(repository):
    repository.initialize().write_library(passes=40)
    repository.commit(tag="old")
    repository.write_library(passes=10, extra="def added(): pass")
    repository.write("mylib/tests/__init__.py", "")
    repository.write(
        "mylib/tests/test_it.py",
        """
        import mylib, time
        from pytest_codspeed import BenchmarkFixture
        def test_count(benchmark: BenchmarkFixture): benchmark(mylib.count)
        def test_clock(benchmark): benchmark(time.time_ns)
        def test_added(benchmark): benchmark(mylib.added)
        """,
    )
    revisions = "--revision", "old", "--revision", "."
    done = repository.run("mylib/tests", *revisions, "--fail-slower", "50%", *QUICK)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = repository.results.query("backend == '.'")
    assert list(rows.agreement) == ["exact", "unchecked", "unchecked"]
    assert rows.speedup.iloc[0] > 3
    assert "1 faster, 1 new" in done.stdout


ASV_CONFIG = """
{
    // asv allows comments.
    "version": 1, "project": "mylib", "repo": ".", "project_url": "https://example.org",
    "build_command": ["make"], "matrix": {"env": {"MODE": ["a"]}},
}
"""
ASV_BENCHMARKS = """
import os, time, mylib
from asv_runner.benchmarks.mark import SkipNotImplemented

class Suite:
    params = [1, 2, 3]
    param_names = ["n"]
    def setup_cache(self):
        open("data.txt", "w").write(os.environ["MODE"])
        return 100
    def setup(self, cache, n):
        if n == 3:
            raise NotImplementedError
        assert open("data.txt").read() == "a"
        time.sleep(0.003)
        self.items = [cache * n]
    def teardown(self, cache, n):
        self.items = None
    def time_pop(self, cache, n):
        mylib.count(self.items.pop())

def time_skipping():
    raise SkipNotImplemented("no")

def timeraw_sleep():
    return "time.sleep(mylib.SECONDS)", "import mylib, time; time.sleep(0.05)"

def peakmem_bytes():
    b"x" * int(mylib.SECONDS * 1e10)

def track_seconds():
    return mylib.SECONDS
track_seconds.unit = "ticks"
"""


def test_an_asv_project_races_revisions(repository):
    repository.initialize().write_library(passes=40, extra="SECONDS = 0.02")
    repository.commit(tag="old")
    repository.write_library(passes=10, extra="SECONDS = 0.005\nADDED = 1")
    repository.write("asv.conf.json", ASV_CONFIG)
    repository.write("benchmarks/__init__.py", "")
    repository.write("benchmarks/all.py", ASV_BENCHMARKS)
    repository.write("benchmarks/new.py", "from mylib import ADDED\ndef time_added(): pass")
    revisions = "--revision", "old", "--revision", "."
    done = repository.run("asv.conf.json", *revisions, "--fail-slower", "50%", *QUICK)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "not supported, and ignored: `build_command`" in done.stderr
    rows = repository.results.fillna({"case": ""}).set_index(["backend", "benchmark", "case"])
    old, new = rows.loc["old"], rows.loc["."]
    assert list(new.loc["all.Suite.time_pop"].status) == ["ok", "ok", "skipped"]
    assert new.speedup["all.Suite.time_pop", "n=2"] > 2
    assert new.time_s["all.Suite.time_pop", "n=2"] < 0.002
    assert new.status["all.time_skipping", ""] == "skipped"
    assert (
        0.005 <= new.time_s["all.timeraw_sleep", ""] < 0.02 <= old.time_s["all.timeraw_sleep", ""]
    )
    saved_bytes = (old["metric.value"] - new["metric.value"])["all.peakmem_bytes", ""]
    assert saved_bytes == pytest.approx(1.5e8, rel=0.05)
    assert "0.02 ticks" in done.stdout and "0.005 ticks" in done.stdout
    assert "cannot import name 'ADDED'" in old.message["new.time_added", ""]
    assert new.status["new.time_added", ""] == "ok"


LONG_SETUPS = """
import os, time, mylib

def spin():
    end = time.process_time() + 0.01
    while time.process_time() < end:
        pass

class InMemory:
    def setup(self):
        spin()
        self.items = [100]
    def time_pop(self):
        mylib.count(self.items.pop())

class InSharedFile:
    def setup(self):
        spin()
        with open(PATH, "w") as file:
            file.write("100")
    def time_consume(self):
        mylib.count(int(open(PATH).read()))
        os.unlink(PATH)
"""


def test_long_setups_precede_every_call_and_overlap_only_without_writes(repository):
    repository.initialize().write_library(passes=40)
    repository.commit(tag="old")
    repository.write_library(passes=10)
    repository.write("asv.conf.json", ASV_CONFIG)
    repository.write("benchmarks/__init__.py", "")
    path = str(repository.directory / "shared.txt")
    repository.write("benchmarks/all.py", f"PATH = {path!r}\n{LONG_SETUPS}")
    done = repository.run("asv.conf.json", "--revision", "old", "--revision", ".", *QUICK)
    rows = repository.results
    assert list(rows.status) == ["ok"] * 4, done.stdout
    assert rows.time_s.max() < 0.005
