"""What `--json` prints. docs/reports.md gives the shapes, to which keys are only ever added."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from algorace.analysis.comparison import Comparison
from algorace.analysis.statistics import Estimate
from algorace.records import Standing
from algorace.reporting.run import Run


def describe_speedup(speedup: Estimate | None) -> dict[str, float | None]:
    low, high = (speedup and speedup.bounds) or (None, None)
    return {"speedup": speedup.value if speedup else None, "speedup_low": low, "speedup_high": high}


def print_json(
    command: str,
    exit_code: int,
    verdicts: Sequence[Mapping[str, Any]] = (),
    gates: Sequence[Mapping[str, Any]] = (),
    failures: Sequence[Mapping[str, Any]] = (),
    **extra: Any,
) -> None:
    def replace_nan(item: Mapping[str, Any]) -> dict[str, Any]:
        return {
            k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in item.items()
        }

    lists = {"verdicts": verdicts, "gates": gates, "failures": failures}
    content = {"command": command, "exit_code": exit_code, **extra}
    content |= {name: list(map(replace_nan, items)) for name, items in lists.items()}
    sys.stdout.write(json.dumps(content, indent=1) + "\n")


def describe_standing(
    benchmark: str, case: str, backend: str, standing: Standing
) -> dict[str, Any]:
    names = {"benchmark": benchmark, "case": case, "backend": backend}
    return names | {key: getattr(standing, key) for key in ("status", "agreement", "message")}


def print_run(run: Run) -> None:
    gates = [
        {
            "where": gate.where,
            "outcome": gate.outcome,
            "fails": gate.fails_run,
            "message": gate.text,
        }
        for gate in run.gates
    ]
    gates += [
        {
            "where": f"{change.title}, {change.label}",
            "outcome": "missed"
            if change.fails_gate
            else "undecided"
            if change.is_gate_open
            else "met"
            if change.speedup
            else "not checked",
            "fails": change.fails_gate,
            "message": f"{change.kind}: {change.format_cells()[-1]}",
        }
        for change in run.changes
        if change.case.slowdown_gate
    ]
    print_json(
        "run",
        run.exit_code,
        [row.to_columns() for row in run.rows],
        gates,
        [
            describe_standing(r.case.benchmark, r.case.name, r.label, r.standing)
            for r in run.failures
        ],
        directory=str(run.folder),
        finished=run.finished,
    )


def print_comparison(comparison: Comparison) -> None:
    verdicts = [
        {
            "case": change.case,
            "backend": change.backend,
            "phase": change.phase or None,
            "verdict": change.kind,
            "old_s": change.old_s,
            "new_s": change.new_s,
            **describe_speedup(change.ratio and change.ratio.invert()),
            "message": change.message,
        }
        for change in comparison.changes
    ]
    gate = {
        "where": "--fail-slower",
        "outcome": "missed" if comparison.exit_code else "met",
        "fails": bool(comparison.exit_code),
        "message": comparison.headline,
    }
    print_json(
        "compare",
        comparison.exit_code,
        verdicts,
        [] if comparison.fail_slower is None else [gate],
        [
            v
            for v, change in zip(verdicts, comparison.changes, strict=True)
            if comparison.fails_gate(change)
        ],
        notes=comparison.notes,
    )
