"""Nothing finished is lost, and nothing outdated is reused."""

import json
import os
import resource
import signal
import subprocess

import psutil
import pytest

import algorace
from count_min_plugins import make_plugin, make_plugin_returning, make_plugin_running, make_suite
from support import COMMAND, read_stored_rounds, wait_until


def running_in(project):
    found = psutil.process_iter(["cwd", "status"])
    return [
        p for p in found if p.info["cwd"] == str(project.directory) and p.info["status"] != "zombie"
    ]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_keeps_its_rounds_and_resumes(project, number, code):
    stall = "if os.path.exists('stall'): open('stalled', 'w'); ctypes.PyDLL(None).sleep(900)"
    project.write("mine.py", make_plugin_running(f"time.sleep(0.01)\n{stall}"))
    project.write("suite.yaml", make_suite(["cython", "mine"], "rounds: 6"))
    (scratch := project.directory / "scratch").mkdir()
    host = subprocess.Popen(
        [*COMMAND, "run", "suite.yaml", "--out", "out"],
        cwd=project.directory,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until(lambda: (project.out / "journal.jsonl").exists() and read_stored_rounds(project))
        project.write("stall", "")
        wait_until((project.directory / "stalled").exists)
        second = project.algorace("run", "suite.yaml", "--out", "out")
        assert (second.returncode, "another run is using" in second.stderr) == (2, True)
    finally:
        host.send_signal(number)
    assert host.wait(10) == code
    wait_until(lambda: not running_in(project), 10)
    assert not list(scratch.iterdir())

    before = read_stored_rounds(project)
    rendered = project.algorace("report", "out")
    assert (rendered.returncode, "unfinished" in rendered.stdout) == (0, True)
    assert set(project.results.rounds) == {len(before)}
    (project.directory / "stall").unlink()
    assert project.algorace("run", "suite.yaml", "--out", "out").returncode == 0
    after = read_stored_rounds(project)
    assert (after[: len(before)], len(after)) == (before, 6)


def test_a_full_disk_loses_only_the_unfinished_round(project):
    project.write("suite.yaml", make_suite(["cython"], "rounds: 20", "n: 10"))

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    done = project.algorace("run", "suite.yaml", "--out", "out", preexec_fn=small_disk)
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    before = read_stored_rounds(project)
    assert 0 < len(before) < 20
    assert project.algorace("run", "suite.yaml", "--out", "out").returncode == 0
    assert read_stored_rounds(project)[: len(before)] == before


FILE_SUITE = """
    plugins: [mine.py]
    backends: %s
    measure: {rounds: 1}
    benchmarks:
      - {name: kept, problem: sketch, algorithm: count_min, data: {file: a.txt}, backends: [cython]}
      - {name: moved, problem: sketch, algorithm: count_min, data: {file: b.txt},
         params: {width: %d}}
"""


def test_only_what_changed_is_measured_again(project, monkeypatch):
    monkeypatch.setattr("algorace.reporting.writing.reporter_names", list)
    monkeypatch.setenv("PYTHONPATH", str(project.directory / "site"))
    project.write("site/extra-1.0.dist-info/METADATA", "Name: extra\nVersion: 1.0\n")
    project.write("a.txt", "1\n2\n")
    project.write("b.txt", "1\n2\n")
    helper = project.write("helper.py", "X = 1")
    project.write("mine.py", make_plugin_running("import helper"))
    path = project.write("suite.yaml", FILE_SUITE % ("[cython, mine]", 8))
    seen = {}

    def measured():
        run = algorace.run(path, project.out)
        now = {results.case.benchmark: results.rounds for results in run.case_results}
        changed = {name for name in now if now[name] != seen.get(name)}
        seen.update(now)
        return changed

    assert measured() == {"kept", "moved"}
    project.write("suite.yaml", FILE_SUITE % ("[mine, cython]", 8))
    assert measured() == set()
    project.write("suite.yaml", FILE_SUITE % ("[mine, cython]", 9))
    assert measured() == {"moved"}
    project.write("b.txt", "1\n3\n")
    assert measured() == {"moved"}
    stamp = helper.stat().st_mtime_ns
    project.write("helper.py", "X = 2")
    os.utime(helper, ns=(stamp, stamp))
    assert measured() == {"moved"}
    (project.directory / "site/extra-1.0.dist-info").rename(
        project.directory / "site/extra-1.1.dist-info"
    )
    assert measured() == {"kept", "moved"}
    monkeypatch.setattr("platform.node", lambda: "another container")
    assert measured() == set()
    monkeypatch.setattr("platform.release", lambda: "another kernel")
    assert measured() == {"kept", "moved"}


def test_a_case_with_a_failure_is_tried_again(project):
    project.write("flaky.py", make_plugin_returning("correct + os.path.exists('broken')"))
    marker = project.write("broken", "")
    assert project.race(make_suite(["cython", "flaky"])).returncode == 1
    marker.unlink()
    assert project.race(make_suite(["cython", "flaky"])).returncode == 0


def test_code_that_changes_during_a_run_is_not_mixed(project):
    project.write("mine.py", make_plugin(top="open(__file__, 'a').write('#')"))
    assert project.race(make_suite(["cython", "mine"], "rounds: 3")).returncode == 1
    assert "mine.py changed during the run" in project.results.message.iloc[-1]


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_directory_that_holds_no_run_is_left_alone(project, name):
    user_file = project.write(f"out/{name}", '{"mine": true}')
    done = project.race(make_suite(["cython"]))
    assert done.returncode == 2
    assert list(project.out.iterdir()) == [user_file]
    assert json.loads(user_file.read_text()) == {"mine": True}


@pytest.mark.parametrize("out", ["file", "file/inside"])
def test_out_is_checked_before_any_work(project, out):
    project.write("file", "")
    project.write("mine.py", make_plugin(top="open('imported', 'w')"))
    project.write("suite.yaml", make_suite(["mine"]))
    done = project.algorace("run", "suite.yaml", "--out", out)
    assert (done.returncode, "cannot use" in done.stderr) == (2, True)
    assert not (project.directory / "imported").exists()


def test_another_suites_run_is_not_overwritten(project):
    assert project.race(make_suite(["cython"])).returncode == 0
    done = project.race(make_suite(["cython"]).replace("name: race", "name: other"))
    assert (done.returncode, "holds a run of the suite 'race'" in done.stderr) == (2, True)
