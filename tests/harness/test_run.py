"""A whole run, through the real command."""

import contextlib
import json
import os
import platform
import pty
import shutil
import subprocess
import sys

import pandas as pd
import pyperf
import pytest

import algorace
from algorace.machine import get_cpu_count
from algorace.runner.progress import ProgressListener
from count_min_plugins import make_plugin, make_plugin_running, make_suite
from support import BACKENDS, COMMAND, Project

CONTRACT = (
    "benchmark,problem,algorithm,case,backend,phase,status,message,agreement,time_s,time_low_s,"
    "time_high_s,speedup,speedup_low,speedup_high,verdict,rounds,cold_start_s,peak_memory_bytes,"
)


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run"))
    done = project.race(make_suite(BACKENDS, "budget: 0", "n: [100, 3000]"))
    assert done.returncode == 0, done.stdout + done.stderr
    return project, done


def test_results_have_the_documented_rows_and_columns(race):
    results = race[0].results
    assert ",".join(results.columns).startswith(CONTRACT)
    assert {"data.n", "param.width", "metric.mean_error"} <= set(results.columns)
    assert len(results.drop_duplicates(["case", "backend", "phase"])) == len(results) == 12
    assert (results.time_low_s <= results.time_s).all()
    assert (results.speedup <= results.speedup_high).all()
    assert (results.cold_start_s > results.time_s).all()
    assert set(results.query("backend == 'python'").verdict) == {"baseline"}
    assert json.loads((race[0].out / "run.json").read_text())["format"] == 2


def test_speedups_follow_from_the_samples(race):
    samples = pd.read_csv(race[0].out / "samples.csv").query("case == 'n=3000' & phase == 'update'")
    times = samples.pivot_table("time_s", "round", "backend", "median")
    ratios = (times.python / times.cython).dropna()
    row = race[0].results.query("case == 'n=3000' & phase == 'update' & backend == 'cython'")
    assert row.speedup_low.item() < ratios.median() < row.speedup_high.item()


def test_times_and_ratios_agree_in_both_tables(race):
    times = race[0].results.set_index(["case", "phase", "backend"]).time_s.to_dict()
    for row in race[0].results.itertuples():
        assert row.speedup == pytest.approx(times[row.case, row.phase, "python"] / row.time_s)
    pairs = pd.read_csv(race[0].out / "comparisons.csv")
    assert ",".join(pairs) == (
        "benchmark,case,phase,backend,other,speedup,speedup_low,speedup_high,verdict"
    )
    assert len(pairs) == 2 * 2 * 6
    for row in pairs.itertuples():
        other_seconds = times[row.case, row.phase, row.other]
        assert row.speedup == pytest.approx(other_seconds / times[row.case, row.phase, row.backend])
        assert row.speedup_low <= row.speedup <= row.speedup_high


def test_a_pipe_gets_plain_lines(race):
    _, done = race
    assert "\x1b" not in done.stdout + done.stderr
    assert done.stdout.splitlines()[-1] == f"Report: {race[0].out / 'report.html'}"


def test_pyperf_reads_the_files(race):
    files = [race[0].out / "pyperf" / f"{name}.json" for name in BACKENDS]
    for command in (["stats", files[0]], ["compare_to", *files]):
        done = subprocess.run([sys.executable, "-m", "pyperf", *command], capture_output=True)
        assert done.returncode == 0, done.stderr
        assert b"cm n=3000 update" in done.stdout
    assert pyperf.BenchmarkSuite.load(str(files[1])).get_benchmarks()[0].get_nrun() >= 3


def test_report_needs_only_the_run_directory(race, project):
    project.out.mkdir()
    for name in ("run.json", "journal.jsonl"):
        shutil.copy(race[0].out / name, project.out)
    assert project.algorace("report", "out").returncode == 0
    pd.testing.assert_frame_equal(project.results, race[0].results)


def test_help_imports_neither_numpy_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "algorace", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "click" in done.stderr
    assert "numpy" not in done.stderr
    assert "numba" not in done.stderr


def test_list_shows_who_offers_what(project):
    done = project.algorace("list")
    assert done.returncode == 0
    for text in ("count_min", "python, cython, numba", "width=2048", "generator: zipf", "quick"):
        assert text in done.stdout


def test_the_library_runs_every_backend_that_has_the_algorithm(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.write("mine.py", make_plugin(top="open('importers', 'a').write(f'{os.getpid()} ')"))
    project.write("other.py", make_plugin().replace('"count_min"', '"something_else"'))
    benchmark = {
        "problem": "sketch",
        "algorithm": "count_min",
        "data": {"generator": "python_docs"},
    }
    run = algorace.run(
        {"plugins": ["mine.py", "other.py"], "measure": {"rounds": 1}, "benchmarks": [benchmark]}
    )
    assert run.exit_code == 0
    assert {*BACKENDS, "numpy", "mine"} <= set(run.table.query("status == 'ok'").backend)
    assert "other" not in set(run.table.backend)
    assert run.table.speedup_low.isna().all()
    assert run.folder.parent.name == "runs"
    assert str(os.getpid()) not in (project.directory / "importers").read_text().split()


def test_a_terminal_gets_live_progress_and_a_table(project):
    project.write("suite.yaml", make_suite(["cython"]))
    controller, terminal_end = pty.openpty()
    host = subprocess.Popen(
        [*COMMAND, "run", "suite.yaml"],
        cwd=project.directory,
        stdout=terminal_end,
        stderr=terminal_end,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"},
    )
    os.close(terminal_end)
    screen = b""
    with os.fdopen(controller, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):
            screen += chunk
    assert host.wait() == 0
    assert "round 1: cm" in screen.decode()
    assert "─────" in screen.decode()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thresholds are glibc's")
def test_workers_keep_freed_memory_unless_told_otherwise(project):
    project.write(
        "churns.py",
        make_plugin_running(
            """
            for _ in range(2):
                before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
                assert len([bytes(1) * 2**22 for _ in range(10)]) == 10
            assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt < before + 10, "faulted"
            """,
            "import resource",
        ),
    )
    race = make_suite(["cython", "churns"], "rounds: 1")
    assert project.race(race).returncode == 0
    shutil.rmtree(project.out)
    assert "faulted" in project.race(race, env={"MALLOC_TRIM_THRESHOLD_": "1000000"}).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_native_memory_and_thread_limits(project):
    project.write(
        "hungry.py",
        make_plugin_running(
            """
            for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
                assert os.environ[f"{name}_NUM_THREADS"] == str(self.params.threads)
            block = libc.malloc(200_000_000)
            libc.memset(ctypes.c_void_p(block), 1, 200_000_000)
            libc.free(ctypes.c_void_p(block))
            """,
            "libc = ctypes.PyDLL(None); libc.malloc.restype = ctypes.c_void_p",
        ),
    )
    done = project.race(make_suite(["cython", "hungry"], "rounds: 1, threads: [1, 2]"))
    assert done.returncode == 0, done.stdout
    peaks = (
        project.results.set_index(["backend", "phase", "param.threads"])
        .sort_index()
        .peak_memory_bytes
    )
    assert peaks["hungry", "update", 2] == pytest.approx(200e6, rel=0.1)
    assert peaks.drop(("hungry", "update")).max() < 5e6


def test_a_first_ever_compile_is_told_from_a_cached_load(project):
    env = {"XDG_CACHE_HOME": str(project.directory / "cache"), "NUMBA_CACHE_DIR": ""}
    runs = []
    for out in ("first", "second"):
        project.write("suite.yaml", make_suite(["python", "numba"], "rounds: 2"))
        assert project.algorace("run", "suite.yaml", "--out", out, env=env).returncode == 0
        runs.append(algorace.open_run(project.directory / out).table.query("backend == 'numba'"))
    assert (set(runs[0].jit), set(runs[1].jit)) == ({"compiled"}, {"cached"})
    assert runs[1].compile_s.max() == runs[0].compile_s.max() > 0


@pytest.mark.skipif(get_cpu_count() < 2, reason="precompilation needs two CPUs")
def test_new_numba_algorithms_are_compiled_before_the_first_round(project, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(project.directory / "numba"))
    monkeypatch.setenv("ALGORACE_CACHE_DIR", str(project.directory / "cache"))
    suite = {
        "backends": ["numba"],
        "measure": {"rounds": 1},
        "benchmarks": [
            {"problem": "sketch", "algorithm": name, "data": {"generator": "zipf", "n": 100}}
            for name in ("count_min", "simple_count")
        ],
    }
    events = []
    monkeypatch.setattr(ProgressListener, "on_status", lambda _, text: events.append(text))
    monkeypatch.setattr(ProgressListener, "on_round_start", lambda *_: events.append("round"))

    table = algorace.run(suite, project.directory / "first").table
    assert sum("compiling" in text for text in events[: events.index("round")]) == 2
    assert set(table.status) == {"ok"}
    assert set(table.query("algorithm == 'count_min'").jit) == {"compiled"}

    events.clear()
    assert set(algorace.run(suite, project.directory / "second").table.jit) == {"cached"}
    assert not any("compiling" in text for text in events)


def test_awkward_names_work_on_an_ascii_console(project):
    labels = ["a/b", "µ", "x[y=1]", "[/bold]", "L" * 200 + "1", "L" * 200 + "2", "A", "a"]
    entries = [f"{{name: cython, label: '{label}'}}" for label in labels]
    text = make_suite(entries, plugins=[]).replace("name: cm", "name: '../µ'")
    done = project.race(text, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.returncode == 0, done.stderr
    assert done.stdout.isascii()
    assert "x[y=1]" in done.stdout
    assert list(project.results.backend.unique()) == labels
    assert len({path.name.lower() for path in (project.out / "pyperf").iterdir()}) == len(labels)
