"""One race holds every faulty backend, which also shows that none of them harms another."""

import psutil
import pytest

from count_min_plugins import make_plugin, make_plugin_returning, make_plugin_running, make_suite
from support import Project

# These backends are told from correct ones by timeouts, times and use of cores.
pytestmark = pytest.mark.alone

CACHING = """
def update(self, keys, weights=None):
    key = {key}
    if key not in tables:
        spin(0.005)
        super().update(keys, weights)
        tables[key] = self.table
    self.table = tables[key]
"""
FAULTS = {
    "off_by_one": (
        make_plugin_returning("correct + (np.arange(len(correct)) == 7)"),
        "disagrees",
        "query[7]: exp",
    ),
    "none": (make_plugin_returning("None"), "disagrees", "got None"),
    "not_a_number": (make_plugin_returning("correct * np.nan"), "disagrees", "got nan"),
    "wrong_shape": (make_plugin_returning("correct[:-1]"), "disagrees", "expected shape"),
    "late": (
        make_plugin_returning("correct + (calls.append(0) or len(calls) > 10)", "calls = []"),
        "disagrees",
        "its first answer was right",
    ),
    "stale": (make_plugin(CACHING.format(key="len(keys)"), "tables = {}"), "disagrees", "stale"),
    "raises": (
        make_plugin_running("raise KeyError('boom')"),
        "error",
        "in update, raised KeyError",
    ),
    "exits": (make_plugin_running("sys.exit(0)"), "error", "sys.exit(0)"),
    "exits_hard": (make_plugin_running("os._exit(3)"), "error", "exited with code 3"),
    "writes": (make_plugin_running("keys[0] += 1"), "error", "wrote to its input"),
    "segfaults": (make_plugin_running("ctypes.string_at(0)"), "crashed", "SIGSEGV"),
    "segfaults_on_import": (
        make_plugin(top="ctypes.string_at(0)"),
        "crashed",
        "on import, was killed",
    ),
    "hangs": (
        make_plugin_running("subprocess.Popen(['sleep', '987.6'])\nwhile True: time.sleep(1)"),
        "timeout",
        "measure.timeout is 1.5 s",
    ),
    "hangs_natively": (
        make_plugin_running("ctypes.PyDLL(None).sleep(900)"),
        "timeout",
        "in update",
    ),
    "hangs_on_import": (make_plugin(top="time.sleep(900)"), "timeout", "on import"),
    "caches": (
        make_plugin(CACHING.format(key="keys.tobytes()"), "tables = {}"),
        "suspect",
        "caches",
    ),
    "defers": (
        make_plugin("""
            def update(self, keys, weights=None):
                self.pending = keys
            def query(self, keys):
                if self.pending is not None:
                    spin(0.03)
                    super().update(self.pending)
                    self.pending = None
                return super().query(keys)
        """),
        "suspect",
        "leaves work out",
    ),
    "lacks": (
        make_plugin(top="algorace.require('absent', 'absent-py')"),
        "unavailable",
        "pip install absent-py",
    ),
    "mistyped": (make_plugin(top="import nunpy"), "error", "No module named 'nunpy'"),
    "defers_to_thread": (
        make_plugin("""
            def update(self, keys, weights=None):
                work = lambda: (time.sleep(0.004), Correct.update(self, keys, weights))
                self.thread = threading.Thread(target=work)
                self.thread.start()
            def query(self, keys):
                self.thread.join()
                return super().query(keys)
        """),
        "suspect",
        "a thread is still doing its work",
    ),
    "patches_clock": (
        make_plugin_running("time.perf_counter = lambda: 0.0"),
        "suspect",
        "time.perf_counter",
    ),
    "patches_harness_clock": (
        make_plugin(
            top="""
            from algorace_worker import phases
            slow_clock = lambda: time.monotonic() / 10
            phases.ORIGINAL_CLOCKS = slow_clock, time.process_time
        """
        ),
        "suspect",
        "clock disagrees with the host's",
    ),
    "crashes_in_later_round": (
        make_plugin_running("os.environ['PYTHONHASHSEED'] == '2' and ctypes.string_at(0)"),
        "crashed",
        "SIGSEGV",
    ),
    "declines": (
        make_plugin_running("raise algorace.Unsupported('too wide')"),
        "skipped",
        "too wide",
    ),
    "undecorated": (
        make_plugin().replace("@algorace.hookimpl", ""),
        "error",
        "needs the decorator",
    ),
    "misspelt": (
        make_plugin().replace("def sketch", "def skech"),
        "error",
        "Did you mean 'sketch'",
    ),
}
CORRECT = {"correct": make_plugin(), "noisy": make_plugin_running("print('x' * 100_000)")}


@pytest.fixture(scope="module", params=["1", "0"], ids=["forked", "fresh processes"])
def race(tmp_path_factory, request):
    project = Project(tmp_path_factory.mktemp("faults"))
    for name, code in {**CORRECT, **{name: fault[0] for name, fault in FAULTS.items()}}.items():
        project.write(f"{name}.py", code)
    names = [*FAULTS, *CORRECT, "cython", "numba"]
    # With 10,000 keys the input is mapped from a file, as any large one is.
    done = project.race(
        make_suite(names, "rounds: 3, timeout: 1.5", "n: 1e4"), env={"ALGORACE_FORK": request.param}
    )
    assert done.returncode == 1, done.stderr
    return project, done


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_status_and_no_rank(race, name):
    project, done = race
    _, status, cause = FAULTS[name]
    rows = project.results.query("backend == @name")
    assert set(rows.status) == {status}
    message = rows.message.iloc[0]
    assert message.startswith(f"{name}: ")
    assert cause in message
    assert rows.speedup.isna().all()
    assert rows["rank"].isna().all()
    assert message in done.stdout
    assert f"{name}: " in (project.out / "report.html").read_text()
    assert not (project.out / "pyperf" / f"{name}.json").exists()


@pytest.mark.parametrize("name", [*CORRECT, "cython", "numba"])
def test_correct_backends_finish_and_get_ratios(race, name):
    rows = race[0].results.query("backend == @name")
    assert list(rows.phase) == ["update", "query"]
    assert set(rows.status) == {"ok"}
    assert set(rows.agreement) == {"exact"}
    assert set(rows.rounds) == {3}
    assert (rows.speedup > 0).all()


def test_a_traceback_is_kept(race):
    page = (race[0].out / "report.html").read_text()
    assert "raises.py" in page
    assert "raise KeyError(&#39;boom&#39;)" in page


def test_printed_output_goes_to_a_capped_log(race):
    project, done = race
    assert "xxxx" not in done.stdout + done.stderr
    assert 60_000 < (project.out / "logs" / "noisy.log").stat().st_size < 70_000


def test_no_process_is_left_behind(race):
    commands = [each.info["cmdline"] for each in psutil.process_iter(["cmdline"])]
    assert ["sleep", "987.6"] not in commands
    directories = [each.info["cwd"] for each in psutil.process_iter(["cwd"])]
    assert str(race[0].directory) not in directories


def test_a_backend_that_leaks_memory_is_stopped_at_the_limit(project):
    project.write(
        "leaks.py", make_plugin_running("blocks = []\nwhile True: blocks.append(np.ones(2**20))")
    )
    assert project.race(make_suite(["leaks", "cython"], "rounds: 1, memory: 400MB")).returncode == 1
    rows = project.results.drop_duplicates("backend").set_index("backend")
    assert dict(rows.status) == {"leaks": "out_of_memory", "cython": "ok"}
    assert "400 MB" in rows.message["leaks"]
    assert rows["rank"].isna()["leaks"]


def test_more_threads_than_given_are_suspect(project):
    if sum(100 - busy for busy in psutil.cpu_percent(0.3, percpu=True)) < 170:
        pytest.skip("needs two idle cores")
    project.write(
        "greedy.py",
        make_plugin_running(
            """
            threads = [threading.Thread(target=hashlib.sha512, args=(DATA,)) for _ in range(8)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            """,
            "import hashlib; DATA = bytes(2_000_000)",
        ),
    )
    done = project.race(make_suite(["cython", "greedy"], "rounds: 8"))
    assert done.returncode == 1
    row = project.results.query("backend == 'greedy'").iloc[0]
    assert row.status == "suspect"
    assert "but was given 1" in row.message


def test_the_next_entry_replaces_a_failed_reference_or_baseline(project):
    project.write("low.py", make_plugin_returning("correct * 0"))
    project.write("broken.py", make_plugin_running("1 / 0"))
    roles = "reference: low\n        baseline: broken"
    done = project.race(make_suite(["low", "broken", "cython", "python"], extra=roles))
    assert done.returncode == 1
    rows = project.results.drop_duplicates("backend").set_index("backend")
    assert "expected at least" in rows.message["low"]
    assert rows.verdict["cython"] == "baseline"
    assert "in place of broken" in rows.message["cython"]
    assert rows.speedup["python"] > 0


def test_a_missing_dependency_fails_only_a_required_backend(project):
    project.write("lacks.py", FAULTS["lacks"][0])
    assert project.race(make_suite(["cython", "lacks"])).returncode == 1
    optional = make_suite(["cython", "{name: lacks, optional: true}"], plugins=["lacks"])
    assert project.race(optional).returncode == 0
    assert project.race(optional, "--backend", "lacks").returncode == 1


def test_a_predictable_timeout_is_skipped_with_its_estimate(project):
    project.write("slow.py", make_plugin_running("time.sleep(len(keys) ** 2 * 2e-6)"))
    done = project.race(
        make_suite(["cython", "slow"], "rounds: 1, timeout: 20", "n: [1e4, 100, 200]")
    )
    assert done.returncode == 0, done.stdout
    rows = project.results.query("backend == 'slow'").drop_duplicates("case").set_index("case")
    assert rows.status.to_dict() == {"n=10000": "skipped", "n=100": "ok", "n=200": "ok"}
    assert "would take an estimated" in rows.message["n=10000"]
