"""Entries of different algorithms, problems in one file, and `--json`."""

import json

import numpy as np
import pytest

from algorace.analysis.amortization import list_winners

RIVALS = """
measure: {rounds: 3}
benchmarks:
  - problem: ann_index
    algorithm: exact
    data: {generator: gaussian, n: 2000, queries: 50, dimensions: 32}
    params: {k: 5}
    backends:
      - cython
      - {name: cython, algorithm: graph, params: {degree: 16, effort: [5, 400]}}
      - {name: "wrong.py:Index", algorithm: graph}
"""
WRONG_INDEX = """
import numpy as np

class Index:
    def __init__(self, params): pass
    def build(self, points): pass
    def query(self, queries, k, effort):
        return np.tile(np.arange(k), (len(queries), 1)), np.zeros((len(queries), k))
"""


def test_rival_algorithms_are_checked_by_their_own_rules_and_ranked_at_equal_quality(project):
    project.write("wrong.py", WRONG_INDEX)
    done = project.race(RIVALS)
    rows = project.results.query("phase == 'query'").set_index("backend")
    low, high = "cython graph[effort=5]", "cython graph[effort=400]"
    assert rows.algorithm.to_dict() == {
        "cython": "exact",
        low: "graph",
        high: "graph",
        "Index graph": "graph",
    }
    assert rows.status.to_dict() == {
        "cython": "ok",
        low: "ok",
        high: "ok",
        "Index graph": "disagrees",
    }
    assert set(rows["param.k"]) == {5}
    assert rows["metric.recall"][low] < 0.9 and set(rows["rank"].dropna().index) == {"cython", high}
    assert " recall\n" in done.stdout
    assert "for one build and N queries, cython wins" in done.stdout
    build = project.results.query("phase == 'build'").set_index("backend")
    assert rows.cold_start_s[high] > build.time_s[high]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{name: cython, algorithm: grap}", "Did you mean 'graph'"),
        ("{name: cython, algorithm: graph, params: {tables: 2}}", "unknown key 'tables'"),
        ("{name: cython, compile_args: -O3, label: x}", "requires a .pyx file"),
        ('{name: cython, setup: "os:getcwd", label: x}', "for the `function` problem"),
    ],
)
def test_a_bad_entry_names_its_key(project, entry, message):
    done = project.race(RIVALS.replace('{name: "wrong.py:Index", algorithm: graph}', entry))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_the_winners_are_those_of_a_search_over_every_count():
    rng = np.random.default_rng(0)
    for _ in range(50):
        costs = {name: (rng.uniform(0, 100), rng.uniform(0.1, 5)) for name in "abcde"}
        winners = list_winners(costs)
        for count in range(1, 300):
            expected = min(costs, key=lambda name: costs[name][0] + count * costs[name][1])
            assert [label for first, label in winners if first <= count][-1] == expected


def test_a_problem_in_one_file_races_plugins_and_classes(project):
    assert project.algorace("new", "problem", "smoothing").returncode == 0
    source = project.directory / "smoothing" / "src" / "smoothing"
    project.write("smooth.py", (source / "problem.py").read_text())
    for name in ("loop", "cumulative"):
        text = (source / f"{name}.py").read_text()
        project.write(
            f"{name}.py",
            text.replace("from .problem", "from smooth").replace("smoothing.problem", "smooth"),
        )
    suite = (project.directory / "smoothing" / "race.yaml").read_text()
    suite = suite.replace("problem: smoothing", "problem: smooth.py").replace(
        'problem: "smoothing"', "problem: smooth.py"
    )
    lines = [line for line in suite.splitlines() if not line.startswith(("backends", "measure"))]
    done = project.race(
        "\n".join([*lines, "plugins: [loop.py, cumulative.py]", "measure: {rounds: 2}"])
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(project.results.backend) == {"loop", "cumulative"}
    assert set(project.results.problem) == {"smooth.py"}
    assert project.algorace("check", "suite.yaml", "--examples", "3").returncode == 0


JSON_SUITE = """
measure: {rounds: 3}
benchmarks:
  - name: b
    problem: function
    backends: {slow: "mine.py:slow", fast: "mine.py:fast", wrong: "mine.py:wrong"}
    expect: [{backend: fast, speedup: 2, over: slow}]
"""
FUNCTIONS = """
def slow(): return sum(range(20000))
def fast(): return 199990000
def wrong(): return 0
"""


def test_json_has_the_verdicts_gates_and_failures_of_each_command(project):
    project.write("mine.py", FUNCTIONS)
    done = project.race(JSON_SUITE, "--json")
    run = json.loads(done.stdout)
    assert (run["command"], run["exit_code"], done.returncode) == ("run", 1, 1)
    assert [row["verdict"] for row in run["verdicts"]] == ["baseline", "faster", None]
    assert run["verdicts"][1]["speedup"] == pytest.approx(project.results.speedup[1])
    assert [(gate["outcome"], gate["fails"]) for gate in run["gates"]] == [("met", False)]
    assert [(f["backend"], f["status"]) for f in run["failures"]] == [("wrong", "disagrees")]

    check = json.loads(project.algorace("check", "suite.yaml", "--examples", "1", "--json").stdout)
    assert (check["exit_code"], {f["backend"] for f in check["failures"]}) == (1, {"wrong"})

    project.write("mine.py", FUNCTIONS.replace("return 199990000", "return 1"))
    project.algorace("run", "suite.yaml", "--out", "new")
    done = project.algorace("compare", "out", "new", "--fail-slower", "100%", "--json")
    comparison = json.loads(done.stdout)
    assert comparison["gates"][0]["outcome"] == "missed"
    assert [(f["backend"], f["verdict"]) for f in comparison["failures"]] == [("fast", "wrong")]
