"""Predicting a timeout from the smaller sizes of the same sweep."""

import math
from collections import defaultdict
from dataclasses import asdict

from algorace.analysis.results import CaseResults
from algorace.digests import digest_json
from algorace.formatting import format_duration
from algorace.records import Case, Entry

MIN_EXTRAPOLATION_SECONDS = 0.005
"""A shorter call may be all fixed overhead, which says nothing about growth."""
MAX_EXPONENT = 3.0


def extrapolate_seconds(points: dict[float, float], size: float) -> float | None:
    """Seconds at `size`, by the power law through the two largest sizes, or linearly from one."""
    *earlier, (last_size, last_seconds) = sorted(points.items())
    if last_seconds < MIN_EXTRAPOLATION_SECONDS:
        return None
    exponent = 1.0
    if earlier:
        growth = math.log(last_seconds / earlier[-1][1]) / math.log(last_size / earlier[-1][0])
        exponent = min(max(growth, 0.0), MAX_EXPONENT)
    return float(last_seconds * (size / last_size) ** exponent)


def _make_series_key(case: Case, entry: Entry) -> str:
    data = {key: value for key, value in case.data.items() if key != case.size_key}
    return digest_json([case.benchmark, entry.label, entry.params, data, asdict(case.measure)])


class TimeoutPredictor:
    def __init__(self) -> None:
        self._seconds: dict[str, dict[str, dict[float, float]]] = defaultdict(dict)
        self._timeout_sizes: dict[str, float] = {}

    def add_results(self, results: CaseResults) -> None:
        case = results.case
        if case.size is None or not results.rounds:
            return
        for entry in case.entries:
            series = _make_series_key(case, entry)
            if results.standings[entry.label].status == "timeout":
                self._timeout_sizes.setdefault(series, case.size)
            for phase in case.phases:
                if times := results.get_round_times(entry.label, phase):
                    self._seconds[series].setdefault(phase, {})[case.size] = min(times.values())

    def find_skip_reason(self, case: Case, entry: Entry) -> str | None:
        if case.size is None:
            return None
        series, timeout = _make_series_key(case, entry), case.measure.timeout
        if (failed := self._timeout_sizes.get(series, math.inf)) < case.size:
            return f"would pass the timeout of {timeout:g} s, as at {case.size_key}={failed:g}"
        for phase, points in self._seconds[series].items():
            smaller = {size: seconds for size, seconds in points.items() if size < case.size}
            seconds = extrapolate_seconds(smaller, case.size) if smaller else None
            if seconds is not None and seconds > timeout:
                return (
                    f"{phase} would take an estimated {format_duration(seconds)}, "
                    f"past the timeout of {timeout:g} s"
                )
        return None
