"""Bisection and history, on repositories whose steps are known."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import Estimate
from algorace.history.bisection import Bisection
from algorace.history.racing import Race
from algorace.history.sampling import HistorySampler
from algorace.records import Commit, Standing
from algorace.reporting import History
from algorace.runner.progress import ProgressListener
from support import COMMAND, wait_until
from synthetic_runs import make_case

HOSTILE_SUBJECT = "=1+1 <script>alert(1)</script> $(touch pwned)"


class SimulatedRacer:
    """Stands for real races, with a time or a status for each commit."""

    listener = ProgressListener()

    def __init__(self, states):
        self.states, self.race_count = states, 0
        self.commits = [Commit(str(index), "", "") for index in range(len(states))]

    def race_commits(self, commits, titles=None, precision=None, **options):
        self.race_count += 1
        return SimulatedRace({"b": CaseResults(make_case("b", ["x"]))}, self.states)


@dataclass(frozen=True)
class SimulatedRace(Race):
    states: list

    def has_built(self, commit):
        return self.states[int(commit.hash)] != "unbuilt"

    def get_standing(self, row, commit):
        state = self.states[int(commit.hash)]
        return Standing({"unbuilt": "error"}.get(state, state) if isinstance(state, str) else "ok")

    def estimate_speedup(self, row, old, new):
        times = [self.states[int(commit.hash)] for commit in (old, new)]
        if any(isinstance(time, str) for time in times):
            return None
        return Estimate(math.log(times[0] / times[1]), 0.01)


def bisect_states(states, max_steps=5):
    racer = SimulatedRacer(states)
    bisection = Bisection(racer, racer.commits, max_steps, lambda _: None)
    bisection.find_steps()
    found = [(step.kind, [int(c.hash) for c in step.candidates]) for step in bisection.steps]
    return found, bisection.outcomes[0], racer.race_count


@pytest.mark.parametrize("index", [1, 2, 31, 32, 63, 64])
def test_one_step_in_64_commits_takes_eight_races(index):
    found, _, race_count = bisect_states([1] * index + [1.1] * (65 - index))
    assert (found, race_count) == ([("slower", [index])], 8)


def test_a_probe_that_noise_misleads_is_recovered_from(monkeypatch):
    estimate_speedup = SimulatedRace.estimate_speedup

    def estimate_with_error(race, row, old, new):
        noisy = {("0", "4"): Estimate(-0.01, 0.15), ("4", "8"): Estimate(-0.09, 0.15)}
        is_first_probe = (old.hash, new.hash) in noisy
        return (
            noisy[old.hash, new.hash] if is_first_probe else estimate_speedup(race, row, old, new)
        )

    monkeypatch.setattr(SimulatedRace, "estimate_speedup", estimate_with_error)
    assert bisect_states([1] * 3 + [1.1] * 6)[0] == [("slower", [3])]


def test_equal_ends_are_not_searched():
    found, outcome, race_count = bisect_states([1, 2, 2, 1])
    assert (found, outcome.verdict, race_count) == ([], "equivalent", 1)


def test_several_steps_come_largest_first_and_explain_their_part():
    states = [8] * 5 + [4] * 9 + [4.8] * 3 + [1.2 * 0.99**index for index in range(10)]
    found, outcome, _ = bisect_states(states)
    assert found == [("faster", [17]), ("faster", [5]), ("slower", [14])]
    expected = math.log(8 / 1.2) / math.log(8 / states[-1])
    assert outcome.compute_explained_fraction(outcome.steps) == pytest.approx(expected)
    assert len(bisect_states(states, max_steps=1)[0]) == 1


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ([1, 1, "unbuilt", "error", 1, 2, 2], ("slower", [5])),
        ([1, 1, "unbuilt", "unbuilt", 2, 2, 2], ("slower", [2, 3, 4])),
        ([1, 3, "unbuilt", 1, "disagrees", "disagrees"], ("wrong", [4])),
        ([1, 1, "unbuilt", 1, 1, "error"], ("broken", [5])),
    ],
)
def test_commits_that_cannot_be_measured_are_stepped_around(states, expected):
    assert bisect_states(states)[0] == [expected]


@pytest.mark.parametrize(
    ("states", "expected"), [([1] * 11 + [1.1] * 22, ["11"]), ([1.1] + [1] * 31 + [1.1], [])]
)
def test_history_follows_noisy_points_only_if_the_ends_differ(
    tmp_path, monkeypatch, states, expected
):
    def estimate_with_noise(_race, _row, old, new):
        old_index, new_index = int(old.hash), int(new.hash)
        # Only the first point and a confirmation are precise.
        half_width = 0.12 if new_index == 0 else 0.01 if new_index == old_index + 1 else 0.2
        log_ratio = math.log(states[old_index] / states[new_index])
        return Estimate(log_ratio, 0 if old == new else half_width)

    monkeypatch.setattr(SimulatedRace, "estimate_speedup", estimate_with_noise)
    racer, history = SimulatedRacer(states), History()
    racer.name, racer.directory, racer.find_cases = "b", tmp_path, lambda _: [make_case("b", ["x"])]
    HistorySampler(racer, history, racer.commits).extend_history(5)
    assert [regression.commit.hash for regression in history.list_regressions()] == expected
    assert len(history.series[0].points) <= 8


def commit_versions(repository, passes):
    """A commit for each number of passes. With `None`, the library does not import."""
    hashes = []
    for count in passes:
        repository.write_library(
            count or 1, extra=f"# {len(hashes)}\n" if count else "syntax error"
        )
        hashes.append(repository.commit(HOSTILE_SUBJECT))
    return hashes


def test_bisect_names_the_commit_and_resumes_after_an_interrupt(repository):
    repository.initialize(is_buildable=False)
    hashes = commit_versions(repository, [10, 10, None, 10, 30])
    arguments = "bisect", "suite.yaml", "--old", hashes[0], "--new", "main", "--out", "out"
    # A shell's background jobs ignore SIGINT, and so would their children.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*COMMAND, *arguments], cwd=repository.directory, preexec_fn=restore_sigint
    ) as process:
        wait_until(lambda: len(list(repository.out.glob("races/*"))) == 2)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    (journal,) = repository.out.glob("races/*/journal.jsonl")
    first_race = journal.read_text()
    done = repository.algorace(*arguments)
    assert done.returncode == 0, done.stderr
    assert journal.read_text() == first_race
    (step,) = json.loads((repository.out / "bisect.json").read_text())["steps"]
    assert (step["commit"], step["benchmark"], step["kind"]) == (hashes[4], "counting", "slower")
    assert step["speedup_low"] < step["speedup"] < step["speedup_high"] < 0.6
    assert "accounts for" in step["message"] or "no profile" in done.stderr
    assert f"{hashes[4][:8]} {HOSTILE_SUBJECT}" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bisect", "--old", "main", "--new", "main~1", "--out", "out"], "is not an ancestor of"),
        (["bisect", "--old", "main~1", "--out", "mylib"], "is not empty"),
        (["history", "--range", "main", "--out", "out"], "takes OLD..NEW"),
    ],
)
def test_bad_arguments_exit_with_2(repository, arguments, message):
    commit_versions(repository.initialize(), [10, 10])
    done = repository.algorace(*arguments, "suite.yaml")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_history_refines_steps_adds_only_new_commits_and_starts_new_series(repository):
    repository.initialize(is_buildable=False)
    hashes = commit_versions(repository, [10, 10, 10, 30, 30])

    def extend_history(start):
        arguments = "--range", f"{start}..main", "--samples", "2", "--out", "out"
        done = repository.algorace("history", "suite.yaml", *arguments)
        assert done.returncode == 0, done.stderr
        return done, pd.read_csv(repository.out / "history.csv")

    done, first = extend_history(hashes[0])
    assert first.dropna(subset="step")[["commit", "step"]].values.tolist() == [
        [hashes[3], "slower"]
    ]
    assert hashes[1] not in set(first.commit)
    assert "still present: 1" in done.stdout
    assert set(first.subject) == {f"'{HOSTILE_SUBJECT}"}
    page = (repository.out / "history.html").read_text()
    assert "<script>alert" not in page and "&lt;script&gt;alert(1)" in page

    repository.write_library(10)
    repository.git("commit", "--quiet", "--all", "--message", "Fix it")
    done, second = extend_history(hashes[0])
    pd.testing.assert_frame_equal(second.iloc[:-1], first)
    assert (second.step.iloc[-1], done.stderr.count("measuring")) == ("faster", 1)
    assert "still present: 0" in done.stdout

    repository.write("bench.py", "import mylib\ndef run(): return mylib.count(100)")
    third = extend_history("main")[1]
    assert third.series.value_counts().to_dict() == {1: len(second), 2: 1}


@pytest.fixture
def workflow_path(repository):
    repository.initialize(is_buildable=False)
    (repository.directory / "suite.yaml").rename(repository.directory / "my $(touch pwned).yaml")
    done = repository.algorace("new", "ci", "my $(touch pwned).yaml", "--fail-slower", "50%")
    assert done.returncode == 0, done.stderr
    return repository.directory / ".github" / "workflows" / "algorace.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_passes_actionlint(workflow_path):
    done = subprocess.run(["actionlint", workflow_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_workflows_shell_steps_catch_a_slowdown(repository, workflow_path, tmp_path_factory):
    commit_versions(repository, [10])
    repository.git("branch", "pull")
    # The base moves on to be slow too, so only the merge base shows the slowdown.
    (base,) = commit_versions(repository, [41])
    repository.git("checkout", "--quiet", "pull")
    commit_versions(repository, [40])
    workflow, temporary = YAML(typ="safe").load(workflow_path), tmp_path_factory.mktemp("runner")
    contexts = {"github.event.pull_request.base.sha": base, "runner.temp": str(temporary)}
    # pip is told to take the installed algorace, and nothing from the index.
    variables = os.environ | workflow["env"] | {"RUNNER_TEMP": str(temporary), "PIP_NO_INDEX": "1"}
    variables |= {"GITHUB_STEP_SUMMARY": str(temporary / "summary"), "PIP_NO_DEPS": "1"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    exit_codes = []
    for step in (step for step in workflow["jobs"]["race"]["steps"] if "run" in step):
        assert "${{" not in step["run"]
        step_variables = {
            name: re.sub(r"\$\{\{ (\S+) \}\}", lambda match: contexts[match[1]], value)
            for name, value in step.get("env", {}).items()
        }
        command = ["bash", "-e", "-c", step["run"]]
        done = subprocess.run(command, cwd=repository.directory, env=variables | step_variables)
        exit_codes.append(done.returncode)
    assert exit_codes == [0, 1, 0]
    assert "slower (fails)" in (temporary / "summary").read_text()
    assert (temporary / "algorace-run" / "report.html").exists()
    assert list((temporary / "algorace-cache").glob("*/environment-*"))
    assert not (repository.directory / "pwned").exists()
