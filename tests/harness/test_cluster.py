"""A real scheduler and real workers, on loopback."""

import contextlib
import os
import subprocess
import sys

import psutil
import pytest

import algorace
from count_min_plugins import make_plugin_running
from support import COMMAND, Project, read_stored_rounds, wait_until

distributed = pytest.importorskip("distributed")

REMOTE = "algorace.runner.dask.remote"
SUITE = """
    plugins: [mine.py]
    measure: {rounds: 3}
    benchmarks:
      - {name: ids, problem: sketch, algorithm: count_min, data: {file: ids.txt},
         backends: [cython, mine]}
      - {name: sums, problem: function, data: {generator: "helper.py:make", n: 20000},
         backends: ["helper.py:total"]}
"""
HELPER = """
    import os, time
    DIRECTORY = {directory!r}
    def make(rng, n): return (rng.random(n),)
    def total(values):
        visit()
        return values.sum()
    def visit():
        with open(DIRECTORY + "/visits", "a") as file:
            print(os.environ["DASK_WORKER_PID"], __file__, file=file)
        if os.path.exists(DIRECTORY + "/out/journal.jsonl"):
            while os.path.exists(DIRECTORY + "/stall"):
                open(DIRECTORY + "/stalled", "w").write(os.environ["DASK_WORKER_PID"])
                time.sleep(0.05)
"""


class Cluster:
    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        file = directory / "scheduler.json"
        self._start("dask_scheduler", "--port=0", f"--scheduler-file={file}")
        self.client = stack.enter_context(
            distributed.Client(scheduler_file=file, timeout=60, set_as_default=False)
        )
        self.address = self.client.scheduler.address

    def _start(self, program, *arguments, **env):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{program}", *local, *arguments],
            cwd=self.directory,
            env={**os.environ, **env},
            stderr=subprocess.DEVNULL,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def add_workers(self, count, *arguments, **env):
        expected_count = len(self.client.nthreads()) + count
        preload = "--preload=import os; os.environ['DASK_WORKER_PID'] = str(os.getpid())"
        for _ in range(count):
            self._start("dask_worker", self.address, "--no-nanny", preload, *arguments, **env)
        self.client.wait_for_workers(expected_count, timeout=60)


@pytest.fixture
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("helper.py", HELPER.format(directory=str(tmp_path)))
    project.write("mine.py", make_plugin_running("helper.visit()", "import helper"))
    project.write("ids.txt", "1\n2\n2\n")
    project.write("suite.yaml", SUITE)
    return project


def start(project, cluster):
    command = [*COMMAND, "run", "suite.yaml", "--out", "out", "--scheduler", cluster.address]
    return subprocess.Popen(command, cwd=project.directory, stderr=subprocess.PIPE, text=True)


def visits(project):
    return [line.split() for line in (project.directory / "visits").read_text().splitlines()]


def stalled_worker(project):
    marker = project.directory / "stalled"
    found = []
    wait_until(lambda: marker.exists() and (found.append(marker.read_text()) or found[-1]))
    return psutil.Process(int(found[-1]))


def test_batches_spread_over_machines_with_their_code_and_data(project, cluster):
    for name in ("a", "b"):
        version_override = (
            f"import {REMOTE} as r, platform; platform.node = r.get_host_id = lambda: {name!r}"
        )
        cluster.add_workers(1, f"--preload={version_override}")
    client = start(project, cluster)
    assert client.wait(120) == 0, client.stderr.read()
    assert set(project.results.status) == {"ok"}
    assert project.results.groupby("benchmark").machine.nunique().tolist() == [1, 1]
    assert project.results.machine.nunique() == 2
    assert not any(path.startswith(str(project.directory)) for _, path in visits(project))

    finished = read_stored_rounds(project)
    assert start(project, cluster).wait(120) == 0
    assert read_stored_rounds(project) == finished


def test_a_case_whose_worker_dies_runs_again_elsewhere_once(project, cluster):
    cluster.add_workers(3)
    stall = project.write("stall", "")
    client = start(project, cluster)
    first = stalled_worker(project)
    assert not [c for c in psutil.Process(client.pid).net_connections() if c.status == "LISTEN"]
    # Three workers share this machine, and still only one of them times anything.
    assert {pid for pid, _ in visits(project)} == {str(first.pid)}
    first.kill()
    wait_until(lambda: stalled_worker(project).pid != first.pid if alive(project) else False)
    stalled_worker(project).kill()
    wait_until(lambda: len(cluster.client.nthreads()) == 1)
    stall.unlink()
    assert client.wait(120) == 1
    errors = client.stderr.read()
    assert "it runs once more" in errors
    assert "it has lost two" in errors
    assert [not each.is_finished for each in algorace.open_run(project.out).case_results] == [
        True,
        False,
    ]


def alive(project):
    text = (project.directory / "stalled").read_text()
    return bool(text) and psutil.Process(int(text)).status() != "zombie"


def test_a_run_survives_a_lost_worker_and_resumes_after_its_client_is_killed(project, cluster):
    cluster.add_workers(2)
    stall = project.write("stall", "")
    client = start(project, cluster)
    stalled_worker(project).kill()
    stall.unlink()
    wait_until(
        lambda: (
            "sums"
            in [h.case.benchmark for h in algorace.open_run(project.out).case_results if h.rounds]
        )
    )
    client.kill()
    client.wait()
    done = algorace.open_run(project.out).case_results[0].rounds
    assert [each.index for each in done] == [0, 1, 2]
    assert start(project, cluster).wait(120) == 0
    assert algorace.open_run(project.out).case_results[0].rounds == done
    assert set(project.results.rounds) == {3}


def test_workers_under_a_nanny_get_the_clients_allocator_and_hash_settings(project, cluster):
    cluster.add_workers(1, "--nanny")
    project.write(
        "helper.py",
        """
        import os
        def make(rng, n): return (n,)
        def total(n):
            assert os.environ["MALLOC_TRIM_THRESHOLD_"] == str(2**26)
            assert os.environ["PYTHONHASHSEED"] in "012"
            return n
        """,
    )
    assert cluster.client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").popitem()[1] == "65536"
    done = project.algorace(
        "run", "suite.yaml", "--out=out", "-k", "sums", "--scheduler", cluster.address
    )
    cluster.client.shutdown()
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_full_disk_on_a_worker_is_not_a_lost_scheduler(project, cluster):
    limit = "--preload=import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000))"
    cluster.add_workers(1, limit)
    done = project.algorace("run", "suite.yaml", "-k", "sums", "--scheduler", cluster.address)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "scheduler" not in done.stderr


def test_a_nannys_memory_kill_is_not_a_lost_scheduler(project, cluster):
    cluster.add_workers(1, "--nanny", "--memory-limit=500MB")
    # The Dask worker holds the inputs, so these exceed its limit.
    project.write(
        "helper.py", "import numpy\ndef make(n): return numpy.ones(75_000_000)\ntotal = len"
    )
    done = project.algorace("run", "suite.yaml", "-k", "sums", "--scheduler", cluster.address)
    cluster.client.shutdown()
    assert done.returncode == 1
    assert "lost the scheduler" not in done.stderr
    assert "worker" in done.stdout + done.stderr


def test_a_version_mismatch_is_reported_before_work_starts(project, cluster):
    project.write("site/numba-0.1.dist-info/METADATA", "Name: numba\nVersion: 0.1\n")
    cluster.add_workers(1, PYTHONPATH=str(project.directory / "site"))
    client = start(project, cluster)
    assert client.wait(120) == 2
    assert "numba is 0.1, and" in client.stderr.read()
    assert not project.out.exists()
