import pytest

from algorace.records import Gate
from count_min_plugins import make_plugin
from synthetic_runs import make_case, write_run

SUITE = """
    backends: [python, cython, {name: absent, optional: true}]
    measure: {rounds: 2}
    benchmarks:
      - problem: sketch
        algorithm: count_min
        data: {generator: zipf, n: 2e4, universe: 1000}
        params: {width: 50}
        expect: %s
"""


def test_met_gates_pass_and_an_absent_peer_is_not_checked(project):
    done = project.race(
        SUITE
        % """[{backend: [python, cython], phase: update, speedup: 1, over: python},
              {backend: cython, speedup: 2, over: absent},
              {backend: cython, metric: table_bytes, at_least: 2000, at_most: 2000}]"""
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("gate met") == 2
    assert "gate not checked in count_min, query: absent did not run" in done.stdout


def test_every_kind_of_miss_exits_1_and_is_reported(project):
    done = project.race(
        SUITE
        % """[{backend: python, phase: update, speedup: 1e6, over: cython},
              {backend: cython, phase: query, speedup: 1e-6, over: python, at_quality: 0.001},
              {backend: cython, metric: mean_error, at_most: 0},
              {backend: cython, metric: misspelt, at_most: 0}]"""
    )
    assert done.returncode == 1
    assert done.stdout.count("gate missed") == 4
    assert "1e+06x expected" in (project.out / "report.html").read_text()
    assert "at most 0 expected" in (project.out / "summary.md").read_text()


@pytest.mark.parametrize(
    "gate", ["{backend: mine, speedup: 2, over: python}", "{backend: mine, metric: x, at_most: 5}"]
)
def test_a_gate_fails_if_its_backend_lacks_the_algorithm(project, gate):
    project.write("mine.py", make_plugin().replace('"count_min"', '"countmin"'))
    suite = SUITE.replace(
        "backends: [python, cython, {name: absent, optional: true}]", "plugins: [mine.py]"
    )
    done = project.race(
        suite.replace("rounds: 2", "rounds: 1") % f"[{gate}]", "--backend=python", "--backend=mine"
    )
    assert done.returncode == 1
    assert "mine is not optional, and did not run" in done.stdout


@pytest.mark.parametrize(
    ("threshold", "outcome", "exit_code"),
    [(1.2, "met", 0), (1.9, "undecided", 1), (4, "missed", 1)],
)
def test_a_speedup_gate_is_decided_by_its_interval(tmp_path, threshold, outcome, exit_code):
    case = make_case("b", ["old", "new"], gates=(Gate(("new",), threshold, ("old",)),))
    run = write_run(tmp_path, [case], lambda _, label: {"old": 2, "new": 1}[label], noise=0.08)
    assert run.table.speedup[1] > min(threshold, 1.9)
    assert ([gate.outcome for gate in run.gates], run.exit_code) == ([outcome], exit_code)
    assert ("measure.budget" in run.gates[0].text) == (outcome == "undecided")


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("{backend: cython, speedup: 2}", "give `speedup` and `over`"),
        ("{backend: cyton, speedup: 2, over: python}", "Did you mean 'cython'"),
        ("{backend: cython, speedup: 2, over: python, phase: updat}", "Did you mean 'update'"),
    ],
)
def test_a_bad_gate_is_refused(project, gate, cause):
    done = project.race(SUITE % f"[{gate}]")
    assert done.returncode == 2
    assert cause in done.stderr
