"""The overview table and the profiles, as the page's templates take them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from algorace.reporting import (
    OverviewRow,
    Row,
    RowProfile,
    compute_pairwise_speedup,
    compute_self_fractions,
    format_duration,
    format_ratio,
)
from algorace_reports.flame_graph import FlameNode, build_flame_graph
from algorace_reports.profiles import get_annotated_path

MAX_COMPARED_BACKENDS = 12
TOP_COUNT = 8
# The ratios at the ends of a drawn interval's scale. page.css puts the line for 1 at 25%.
MAX_DRAWN_LEAD = 2 ** (3 / 2)
MIN_DRAWN_LEAD = 2 ** (-1 / 2)

Table = tuple[Sequence[str], list[list[str]]]


@dataclass(frozen=True)
class OverviewLine:
    cells: list[str]
    verdict: str
    section_number: int
    interval: list[int] | None
    """The low end, the estimate and the high end, as percentages of the scale."""
    speedups: str
    """JSON: for each backend, the text that compares the others with it."""


def _scale_lead(log_ratio: float) -> int:
    low, high = math.log(MIN_DRAWN_LEAD), math.log(MAX_DRAWN_LEAD)
    return round(100 * (min(max(log_ratio, low), high) - low) / (high - low))


def make_overview_line(row: OverviewRow, section_number: int) -> OverviewLine:
    results, lead = row.phase_results, row.lead
    ranked = results.ranked[:MAX_COMPARED_BACKENDS]

    def describe_speedup(each: Row, other: Row) -> str:
        speedup = compute_pairwise_speedup(results.results, each, other)[0]
        return f"{each.label} {format_ratio(speedup)}"

    speedups = {
        other.label: "; ".join(describe_speedup(r, other) for r in ranked if r is not other)
        for other in ranked
    }
    interval = list(map(_scale_lead, (lead.low, lead.center, lead.high))) if lead else None
    return OverviewLine(
        row.format_cells(), row.verdict or "", section_number, interval, json.dumps(speedups)
    )


@dataclass(frozen=True)
class ProfileSection:
    title: str
    error: str
    explanation: str
    changes: Table
    flame_graph: list[FlameNode]
    functions: Table
    lines: Table
    links: list[tuple[str, str]]
    is_open: bool


def make_profile_section(each: RowProfile, *, is_open: bool) -> ProfileSection:
    row, profile = each.row, each.profile
    functions, lines = (
        [
            [
                f"{fraction:.0%}",
                frame.function,
                ":".join(map(str, filter(None, (frame.file, frame.line)))),
            ]
            for frame, fraction in compute_self_fractions(profile, by_line=by_line)[:TOP_COUNT]
        ]
        for by_line in (False, True)
    )
    changes = [
        [
            change.function,
            *(format_duration(s) if s else "0" for s in (change.old_seconds, change.new_seconds)),
            ("+" if change.difference > 0 else "-") + format_duration(abs(change.difference)),
        ]
        for change in each.changes[:TOP_COUNT]
        if change.difference
    ]
    links = [
        (f"{name}, annotated", get_annotated_path(name, row.label))
        for name in profile.annotated_sources
    ]
    if profile.stacks:
        links.append(("For speedscope", f"profiles/{each.file_stem}.speedscope.json"))
    return ProfileSection(
        ", ".join(filter(None, (row.label, row.phase, row.case.name))),
        profile.error,
        each.explanation,
        (("function", "baseline, per call", "this", "difference"), changes),
        build_flame_graph(profile.stacks),
        (("own time", "function", "file"), functions),
        (("own time", "function", "line"), lines),
        links,
        is_open or bool(each.explanation),
    )
