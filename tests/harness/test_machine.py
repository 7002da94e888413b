"""Limits that the machine and its other users put on a run."""

import os
import subprocess
import sys
import time

import pytest

from algorace import machine
from algorace.process.launcher import Launcher
from algorace.process.supervision import Limits
from algorace.process.validation_client import VALIDATION_SERVICE
from algorace.validation.protocol import GenerateInputs
from algorace_worker.protocol import DescribeEnvironment
from count_min_plugins import make_plugin_running, make_suite
from support import COMMAND


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/jobs/42",
            "jobs/memory.max": "1000000",
            "jobs/42/memory.max": "max",
            "jobs/cpu.max": "150000 100000",
            "jobs/42/cpu.max": "max 100000",
        },
        {
            "membership": "4:memory:/job\n2:cpu,cpuacct:/job\n0::/",
            "memory/memory.limit_in_bytes": str(2**63),
            "memory/job/memory.limit_in_bytes": "1000000",
            "cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/job/cpu.cfs_quota_us": "75000",
            "cpu,cpuacct/job/cpu.cfs_period_us": "50000",
        },
    ],
    ids=["nested v2", "v1"],
)
def test_control_group_limits_are_read(project, monkeypatch, files):
    for name, text in files.items():
        project.write(name, text)
    monkeypatch.setattr(machine, "CGROUP_ROOT", project.directory)
    monkeypatch.setattr(machine, "CGROUP_MEMBERSHIP", project.directory / "membership")
    assert (machine.read_memory_limit(), machine.read_cpu_quota()) == (1_000_000, 1.5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sched_setaffinity")
def test_workers_stay_within_the_users_affinity(project):
    cpu = max(os.sched_getaffinity(0))
    project.write("mine.py", make_plugin_running(f"assert os.sched_getaffinity(0) == {{{cpu}}}"))
    suite = make_suite(["mine"], "rounds: 2")
    done = project.race(suite, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert done.returncode == 0, done.stdout


def test_a_run_waits_for_another_on_the_same_machine(project):
    project.write("suite.yaml", make_suite(["cython"]))
    code = "import fcntl; fcntl.flock(f := open('lock', 'w'), fcntl.LOCK_EX); print(); input()"
    holder = subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=project.directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    holder.stdout.read(1)
    host = subprocess.Popen(
        [*COMMAND, "run", "suite.yaml", "--out", "out"],
        cwd=project.directory,
        env=os.environ | {"ALGORACE_LOCK_FILE": "lock"},
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "waiting for another run" in host.stderr.readline()
    time.sleep(0.5)
    assert not (project.out / "run.json").exists()
    holder.communicate(b"\n")
    host.communicate(timeout=100)
    assert host.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs I/O counters")
def test_a_generator_that_is_still_reading_is_not_cut_off(project):
    path = project.write(
        "mine.py",
        """
        import time
        def make_args(rng):
            with open("/dev/zero", "rb") as file:
                return sum(len(file.read(2**22)) for _ in range(30) if not time.sleep(0.1))
        """,
    )
    with Launcher() as launcher:
        server = launcher.start_process(VALIDATION_SERVICE, "")
        server.send_request(DescribeEnvironment())
        request = GenerateInputs(
            "function", "call", "generator", {"generator": f"{path}:make_args"}
        )
        assert server.send_request(request, Limits(1.0, reading_restarts_timeout=True)).reference
