"""Growth exponents, crossover sizes and the trade-off between quality and time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algorace.analysis.results import CaseResults
from algorace.analysis.rows import Row, compute_pairwise_speedup
from algorace.grouping import group_by
from algorace.records import Quality
from algorace.reporting.outline import Benchmark, PhaseResults

MIN_SUPERLINEAR_EXPONENT = 1.15
QUALITY_TOLERANCE = 1e-6
"""A smaller relative difference in quality is rounding, as between two sums of one cost."""


def _is_same_quality(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=QUALITY_TOLERANCE)


def fit_exponent(sizes: Sequence[float], seconds: Sequence[float]) -> float:
    """The least-squares slope of log time on log size."""
    return float(np.polyfit(np.log(sizes), np.log(seconds), 1)[0])


@dataclass(frozen=True)
class _PairwiseComparison:
    """A rival against the entry that is fastest at the largest size, at one size."""

    size: float
    rival_s: float
    lead: float
    """The logarithm of the rival's speed-up."""
    verdict: str


def _compare_pair(
    phase_results: PhaseResults, rival: str, winner: str
) -> _PairwiseComparison | None:
    rows = {row.label: row for row in phase_results.ranked}
    if not {winner, rival} <= rows.keys():
        return None
    ratio, verdict = compute_pairwise_speedup(phase_results.results, rows[rival], rows[winner])
    return _PairwiseComparison(
        phase_results.case.size or 1, rows[rival].seconds, ratio.center, verdict
    )


def _estimate_crossing(low: _PairwiseComparison, high: _PairwiseComparison) -> float:
    """Interpolate the crossover size: in log space for a superlinear rival, else linearly."""
    if fit_exponent([low.size, high.size], [low.rival_s, high.rival_s]) > MIN_SUPERLINEAR_EXPONENT:
        return low.size * (high.size / low.size) ** (low.lead / (low.lead - high.lead))
    low_difference, high_difference = (end.rival_s * math.expm1(end.lead) for end in (low, high))
    return low.size + (high.size - low.size) * low_difference / (low_difference - high_difference)


def find_crossover(sweep: Sequence[PhaseResults], winner: str) -> tuple[str, float] | None:
    """Return an entry that beats `winner` at a smaller size, and the estimated crossover size."""
    for index in reversed(range(len(sweep) - 1)):
        rival = sweep[index].ranked[0].label
        low = _compare_pair(sweep[index], rival, winner)
        if low is None or low.verdict != "faster":
            continue
        for high in filter(
            None, (_compare_pair(results, rival, winner) for results in sweep[index + 1 :])
        ):
            if high.lead <= 0:
                return rival, float(f"{_estimate_crossing(low, high):.2g}")
            low = high
    return None


@dataclass(frozen=True)
class TradeOff:
    """The rows of one input, with the quality and the time of each."""

    quality: Quality
    phase: str
    rows: list[Row]
    results_by_key: dict[str, CaseResults]

    def list_pareto_front(self) -> list[Row]:
        """Return the rows that no other row beats in both quality and time, fastest first."""
        front, best = [], -math.inf
        for row in sorted(self.rows, key=lambda row: row.seconds):
            merit = self.quality.merit(row.quality)
            if merit > best and not _is_same_quality(merit, best):
                front.append(row)
                best = merit
        return front

    def list_fastest(self, level: float) -> list[Row]:
        """Each backend's fastest row that reaches `level`, fastest first."""
        reaching = (row for row in self.rows if self.quality.reaches(row.quality, level))
        ordered = sorted(reaching, key=lambda row: row.seconds)
        return [rows[0] for rows in group_by(ordered, lambda row: row.entry.process).values()]


def list_trade_offs(benchmark: Benchmark) -> list[TradeOff]:
    """Return a trade-off for each input on which quality varies, largest input first."""
    quality = benchmark.case.quality
    if quality is None:
        return []
    phase = quality.phase or benchmark.case.phases[-1]
    if phase not in benchmark.results_by_phase:
        return []
    rows = (
        row for phase_results in benchmark.results_by_phase[phase] for row in phase_results.rows
    )
    scored = (row for row in rows if not math.isnan(row.quality))
    groups = group_by(scored, lambda row: (row.case.inputs, row.case.measure.threads)).values()
    results_by_key = {results.case.key: results for results in benchmark.case_results}
    trade_offs = [TradeOff(quality, phase, group, results_by_key) for group in groups]
    varied = [
        each
        for each in trade_offs
        if quality.levels
        or not all(_is_same_quality(row.quality, each.rows[0].quality) for row in each.rows)
    ]
    return sorted(varied, key=lambda trade_off: -trade_off.rows[0].case.input_bytes)
