from dataclasses import replace

import numpy as np
import pytest

from algorace.analysis.drift import Timings, estimate_time_ratios
from algorace.records import Standing
from synthetic_runs import make_case, write_run

CASES = [make_case("b", ["ref", "mine"], n) for n in range(1, 6)]


def get_constant_seconds(_case, _label):
    return 0.01


def scale_one_case(factor):
    return lambda case, label: 0.01 * (factor if (case.name, label) == ("n=2", "mine") else 1)


@pytest.fixture
def compare(project):
    write_run(project.directory / "old", CASES, get_constant_seconds)

    def compare(*arguments, cases=CASES, seconds=get_constant_seconds, **options):
        write_run(project.directory / "new", cases, seconds, seed=1, **options)
        return project.algorace("compare", "old", "new", *arguments)

    return compare


@pytest.mark.parametrize("speed", [0.8, 1, 1.3])
@pytest.mark.parametrize(("factor", "code"), [(1, 0), (1.04, 0), (0.5, 0), (1.2, 1)])
def test_gate_fails_on_slowdown_at_any_drift(compare, speed, factor, code):
    result = compare("--fail-slower", "5%", seconds=scale_one_case(factor), speed=speed)
    assert result.returncode == code, result.stdout + result.stderr


def test_uniform_backend_slowdown_is_not_treated_as_drift(compare):
    result = compare(
        "--fail-slower", "5%", seconds=lambda _, label: 0.012 if label == "mine" else 0.01
    )
    assert result.returncode == 1
    assert "5 slower" in result.stdout


def test_large_slowdown_of_unchanged_backends_is_not_treated_as_drift(compare):
    result = compare("--fail-slower", "5%", seconds=lambda *_: 0.12)
    assert (result.returncode, "10 slower" in result.stdout) == (1, True)


def test_different_inputs_are_reported(compare):
    cases = [replace(case, input_digest="other") for case in CASES]
    assert "The inputs differ" in compare(cases=cases).stdout


def test_changes_appear_in_terminal_markdown_and_html(compare, project):
    def get_standing(case, label):
        return (case.name, label) == ("n=3", "mine") and Standing("disagrees", "<b>off</b>")

    result = compare(
        cases=[*CASES[:4], make_case("b", ["ref"], 9)],
        seconds=scale_one_case(0.5),
        standing=get_standing,
    )
    assert result.returncode == 0
    markdown, page = (
        (project.directory / f"new/comparison.{end}").read_text() for end in ("md", "html")
    )
    for text in (result.stdout, markdown, page):
        assert "1 wrong, 2 missing, 1 faster, 1 new" in text
    assert "<b>" not in markdown + page


@pytest.mark.parametrize(
    "options",
    [
        {"cases": CASES[1:]},
        {"cases": [replace(CASES[0], shown_data={"n": 77}), *CASES[1:]]},
        {"standing": lambda _, label: label == "mine" and Standing("unavailable")},
        {"standing": lambda *_: Standing("crashed")},
    ],
    ids=["removed", "other settings", "unavailable", "crashed"],
)
def test_gate_fails_when_backend_is_no_longer_ok(compare, options):
    assert compare("--fail-slower", "5%", **options).returncode == 1


@pytest.mark.parametrize(
    "options", [{"cases": [make_case("other", ["ref"])]}, {"rounds": 1}, {"rounds": 0}]
)
def test_nothing_to_compare_exits_2(compare, options):
    assert compare("--fail-slower", "5%", **options).returncode == 2


def test_different_machine_is_reported(compare, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "elsewhere")
    assert "The machines differ" in compare().stdout


def test_false_alarm_rate_with_fifty_noisy_cases():
    rng = np.random.default_rng(0)
    false_alarm_count = detection_count = 0
    for _ in range(100):
        drift = rng.normal(0, 0.05)

        def draw_log_times(shift):
            run_offset = shift + rng.normal(0, 0.01)
            outliers = (rng.random(8) < 0.05) * rng.exponential(0.2, 8)
            return (run_offset + rng.normal(0, 0.01, 8) + outliers).tolist()

        shifts = [np.log(1.2)] + [0] * 50
        timings = [
            Timings("mine", False, draw_log_times(0), draw_log_times(drift + shift))
            for shift in shifts
        ]
        ratios = estimate_time_ratios(timings, drift + rng.normal(0, 0.01))
        fails_gate = [ratio.center - ratio.half_width > np.log(1.05) for ratio in ratios]
        detection_count += fails_gate[0]
        false_alarm_count += any(fails_gate[1:])
    assert false_alarm_count <= 5
    assert detection_count >= 85
