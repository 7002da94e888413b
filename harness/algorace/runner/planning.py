"""What a case's next round measures, as a pure function of its journal."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algorace.analysis.changes import get_declared_baseline, list_entry_changes
from algorace.analysis.gates import check_gates
from algorace.analysis.results import CaseResults
from algorace.analysis.rows import build_rows, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate, has_converged
from algorace.records import Case, Round

MIN_ROUNDS = 5
MIN_SLOTS = 3
"""A large lead needs only one round in each of these."""
LARGE_LEAD = math.log(2)
DECISIVE_LEAD = math.log(10)
EXPENSIVE_CALL_SECONDS = 0.01
"""A decisive lead over a call this long is not refined: no narrower interval would matter."""
CHEAP_LOAD_SECONDS = 0.1
"""A round gets a new worker set that is this cheap, whatever the budget."""
UNLIKELY_SLOWDOWN_BUDGET_FRACTION = 0.1
"""For a row that seems to pass `--fail-slower`, and is surely not slower by twice as much."""
MEASURING_RATIO = 3.0
"""Close rivals keep a worker set until its rounds have taken this many times its loading."""


@dataclass(frozen=True)
class RoundPlan:
    worker_set: int
    labels_by_phase: dict[str, list[str]]
    needs_new_slot: bool = False
    """More rounds in the slots used so far would hardly narrow an open interval."""


@dataclass(frozen=True)
class _Question:
    """A ratio that needs more rounds. An entry that has no rival is paired with itself."""

    phase: str
    labels: tuple[str, str]
    is_large_lead: bool = False
    is_below_minimum: bool = False
    lacks_slots: bool = False
    needs_new_slot: bool = False


def plan_full_round(case: Case, rounds: Sequence[Round]) -> RoundPlan:
    """Every entry in every phase, in new worker sets."""
    labels = [entry.label for entry in case.entries]
    worker_set = (rounds[-1].worker_set or 0) + 1 if rounds else 0
    return RoundPlan(worker_set, dict.fromkeys(case.phases, labels))


def plan_round(case: Case, rounds: Sequence[Round]) -> RoundPlan | None:
    """Returns `None` once the case is finished."""
    if not rounds:
        return plan_full_round(case, rounds)
    results, measure = CaseResults(case, list(rounds)), case.measure
    worker_set = rounds[-1].worker_set or 0
    load_seconds = rounds[-1].load_seconds
    remaining_seconds = measure.budget - sum(round_.seconds for round_ in rounds)
    questions = list(_list_open_questions(results))
    if case.slowdown_gate:
        # The gate is the question, and most rows answer it long before they reach `precision`.
        questions = [question for question in questions if question.is_below_minimum]
    if measure.rounds is None and remaining_seconds > 0:
        questions += _list_possible_slowdowns(results, remaining_seconds)
        questions += _list_undecided_gates(results)
    else:
        questions = [question for question in questions if question.is_below_minimum]
    if not questions:
        return None
    close_questions = [question for question in questions if not question.is_large_lead]
    measured_seconds = sum(
        r.seconds - r.setup_seconds for r in rounds if r.worker_set == worker_set
    )
    dwell_seconds = min(MEASURING_RATIO * load_seconds, measure.budget / 10)
    lacks_slots = any(question.lacks_slots for question in questions)
    if measure.rounds is None and close_questions and measured_seconds < dwell_seconds:
        questions = close_questions
    elif lacks_slots or load_seconds < max(remaining_seconds, CHEAP_LOAD_SECONDS):
        worker_set += 1
    labels_by_phase: dict[str, list[str]] = {}
    for phase in case.phases:
        labels = {label for q in questions if q.phase == phase for label in q.labels}
        if labels:
            labels_by_phase[phase] = [label for label in results.ok_labels if label in labels]
    return RoundPlan(worker_set, labels_by_phase, any(q.needs_new_slot for q in questions))


def _list_open_questions(results: CaseResults) -> Iterator[_Question]:
    """The ratios to the baseline, and between neighbors in the ranking, that are still too wide."""
    measure, baseline = results.case.measure, results.baseline
    if baseline is None:
        return
    for phase in results.case.phases:
        timings = results.get_timings(phase)
        ranking = sorted(results.ok_labels, key=timings.get_seconds)
        pairs = {(label, baseline) for label in ranking if label != baseline}
        for label, other in pairs | {*itertools.pairwise(ranking)} or {(baseline, baseline)}:
            log_ratios = timings.list_log_speedups(label, other)
            is_large_lead = bool(log_ratios) and (
                min(log_ratios) > LARGE_LEAD or max(log_ratios) < -LARGE_LEAD
            )
            min_rounds = measure.rounds or (MIN_SLOTS if is_large_lead else MIN_ROUNDS)
            lacks_slots = len(log_ratios) < MIN_SLOTS
            is_below_minimum = timings.count_rounds(label, other) < min_rounds or (
                measure.rounds is None and lacks_slots
            )
            ratio = timings.estimate_speedup(label, other)
            if label == other:
                time = timings.estimate_time(label)
                ratio = Estimate(0.0, time.half_width, needs_clusters=time.needs_clusters)
            is_settled = has_converged(ratio, measure.precision) or (
                min(map(abs, log_ratios), default=0.0) > DECISIVE_LEAD
                and max(map(timings.get_seconds, (label, other))) > EXPENSIVE_CALL_SECONDS
            )
            if is_below_minimum or not is_settled:
                needs_new_slot = ratio.needs_clusters and not is_below_minimum
                yield _Question(
                    phase,
                    (label, other),
                    is_large_lead,
                    is_below_minimum,
                    lacks_slots,
                    needs_new_slot,
                )


def _list_possible_slowdowns(results: CaseResults, remaining_seconds: float) -> Iterator[_Question]:
    """The rows whose interval holds the threshold of `--fail-slower`, or a speed-up as large."""
    case = results.case
    if case.slowdown_gate is None:
        return
    threshold = math.log1p(case.slowdown_gate.max_slowdown)
    is_early = remaining_seconds > (1 - UNLIKELY_SLOWDOWN_BUDGET_FRACTION) * case.measure.budget
    for change in list_entry_changes(results):
        if not (ratio := change.speedup):
            continue
        is_unlikely = -ratio.center < threshold and -ratio.low < 2 * threshold
        may_be_faster = change.kind == "not slower" and ratio.center > threshold
        if (change.is_gate_open and (is_early or not is_unlikely)) or (may_be_faster and is_early):
            labels = change.label, get_declared_baseline(case)
            yield _Question(str(change.phase), labels, needs_new_slot=ratio.needs_clusters)


def _list_undecided_gates(results: CaseResults) -> Iterator[_Question]:
    if any(gate.speedup for gate in results.case.gates):
        for gate in check_gates([results], build_rows(results)):
            if gate.compared_rows:
                row, rival = gate.compared_rows
                ratio = compute_pairwise_speedup(results, row, rival)[0]
                labels = row.label, rival.label
                yield _Question(str(row.phase), labels, needs_new_slot=ratio.needs_clusters)
