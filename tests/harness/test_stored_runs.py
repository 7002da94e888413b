"""Every release opens the runs that earlier ones stored. Never edit or regenerate `stored_runs`."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import algorace

STORED_RUNS = sorted((Path(__file__).parent / "stored_runs").iterdir())
MEASURED_COLUMNS = [
    "benchmark",
    "case",
    "backend",
    "phase",
    "status",
    "agreement",
    "rounds",
    "time_s",
    "speedup",
    "speedup_low",
    "speedup_high",
    "verdict",
    "rank",
    "message",
    "deviation",
    "cold_start_s",
    "compile_s",
    "jit",
    "peak_memory_bytes",
    "machine",
]


@pytest.fixture
def stored(project):
    return shutil.copytree(STORED_RUNS[0], project.out)


@pytest.mark.parametrize("directory", STORED_RUNS, ids=lambda directory: directory.name)
def test_stored_run_reproduces_its_results(project, directory):
    shutil.copytree(directory, project.out)
    assert project.algorace("report", "out").returncode == 0
    expected = pd.read_csv(directory / "results.csv")
    columns = [*MEASURED_COLUMNS, *(name for name in expected if "." in name)]
    pd.testing.assert_frame_equal(project.results[columns], expected[columns])
    assert "Relative error against frequency" in (project.out / "report.html").read_text()
    assert algorace.open_run(directory).finished
    assert project.algorace("compare", directory, "out", "--fail-slower", "5%").returncode == 0


def test_every_stored_field_is_preserved():
    directory = Path(__file__).parent / "stored_runs" / "format-1-complete"
    run = algorace.open_run(directory)
    assert_contains(asdict(run.manifest), json.loads((directory / "run.json").read_text()))
    rounds = {(r.case, r.index): r for results in run.case_results for r in results.rounds}
    records = map(json.loads, (directory / "journal.jsonl").read_text().splitlines())
    latest_records = {(r["case"], r["index"]): r for r in records if "discard" not in r}
    assert rounds.keys() == latest_records.keys()
    for key, record in latest_records.items():
        assert_contains(asdict(rounds[key]), record)
    assert [gate.outcome for gate in run.gates] == [
        "met",
        "not checked",
        "not checked",
        "met",
        "met",
    ]


def assert_contains(actual, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def test_interrupted_format_1_run_is_unfinished(stored):
    journal = stored / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:3]))
    assert not algorace.open_run(stored).finished


def test_newer_format_requires_upgrade(stored):
    (stored / "run.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(algorace.InputError, match=r"format 3.*upgrade algorace"):
        algorace.open_run(stored)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda text: text[:200], "run.json is damaged"),
        ("run.json", lambda text: text.replace('"cases"', '"caves"'), "run.json is damaged"),
        ("journal.jsonl", lambda text: text[40:], "damaged at line 1"),
        ("journal.jsonl", lambda text: text.partition("\n")[2], "damaged"),
        ("journal.jsonl", lambda text: text.replace('"values":[', '"values":[-', 1), "damaged"),
        ("journal.jsonl", lambda text: text.replace('"cython"', '"cythom"'), "damaged"),
        ("journal.jsonl", None, "journal.jsonl is missing"),
    ],
)
def test_damaged_run_is_rejected_and_not_modified(project, stored, name, damage, message):
    path = stored / name
    path.write_text(damage(path.read_text())) if damage else path.unlink()
    before = (stored / "results.csv").read_bytes()
    result = project.algorace("report", "out")
    assert result.returncode == 2
    assert message in result.stderr
    assert (stored / "results.csv").read_bytes() == before
