"""One phase of one case: its times and ratios, estimated together so that they agree."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from algorace.analysis.statistics import Estimate, estimate_mean
from algorace.grouping import group_by
from algorace.records import Round, Sample
from algorace_worker.protocol import SPIKE_RATIO

FORMAT_1_TRIM_FRACTION = 0.2


# Planning reads all of a case's rounds again after each one.
@lru_cache(maxsize=8192)
def compute_round_time(sample: Sample) -> float:
    """The mean time of a call. A slice spans any periodic cost, so an outlier is only noise."""
    limit = SPIKE_RATIO * statistics.median(sample.values)
    kept = [value for value in sample.values if value <= limit]
    return math.fsum(kept) / len(kept)


class PhaseTimings:
    """A round is one observation. Those of one slot may share an error, and so form a cluster."""

    def __init__(self, rounds: Sequence[Round], phase: str) -> None:
        # A format 1 round had its own processes and unpaired values, and keeps its estimator.
        self._is_format_1 = any(round_.worker_set is None for round_ in rounds)
        self._slots = {r.index: r.index if r.slot is None else r.slot for r in rounds}
        self.round_times: dict[str, dict[int, float]] = {}
        """Seconds per call, by label and then by round index."""
        for round_ in rounds:
            for label, samples in round_.samples.items():
                if sample := samples.get(phase):
                    self.round_times.setdefault(label, {})[round_.index] = (
                        statistics.median(sample.values)
                        if self._is_format_1
                        else compute_round_time(sample)
                    )

    def _estimate_mean(self, logarithms: Mapping[int, float]) -> Estimate:
        values = list(logarithms.values())
        if not self._is_format_1:
            return estimate_mean(values, clusters=[self._slots[index] for index in logarithms])
        estimate = estimate_mean(values, FORMAT_1_TRIM_FRACTION)
        return Estimate(estimate.center, estimate.half_width)

    def _average_by_slot(self, logarithms: Mapping[int, float]) -> list[float]:
        groups = group_by(logarithms, self._slots.__getitem__).values()
        return [math.fsum(logarithms[index] for index in group) / len(group) for group in groups]

    def _get_log_times(self, label: str) -> dict[int, float]:
        return {index: math.log(t) for index, t in self.round_times.get(label, {}).items()}

    def _get_log_speedups(self, label: str, other: str) -> dict[int, float]:
        times, other_times = self.round_times.get(label, {}), self.round_times.get(other, {})
        return {i: math.log(other_times[i] / times[i]) for i in times if i in other_times}

    def list_log_times(self, label: str) -> list[float]:
        """One independent observation for each slot."""
        return self._average_by_slot(self._get_log_times(label))

    def list_log_speedups(self, label: str, other: str) -> list[float]:
        """One independent observation for each slot in whose rounds both ran."""
        return self._average_by_slot(self._get_log_speedups(label, other))

    def count_rounds(self, label: str, other: str) -> int:
        return len(self.round_times.get(label, {}).keys() & self.round_times.get(other, {}).keys())

    @cached_property
    def _centers(self) -> dict[str, float]:
        """Each entry's log time, as if all had run in the rounds of the most measured one.

        An entry is located by its paired ratio to the entry with which it shared the most rounds,
        since a plain mean would carry the drift between the rounds that each one ran in.
        """
        means = {
            label: self._estimate_mean(self._get_log_times(label)).center
            for label in self.round_times
        }
        if self._is_format_1:
            return means
        centers: dict[str, float] = {}
        for label in sorted(means, key=lambda label: -len(self.round_times[label])):
            partners = (
                (self.count_rounds(label, other), -abs(means[other] - means[label]), other)
                for other in centers
            )
            round_count, _, partner = max(partners, default=(0, 0.0, label))
            centers[label] = means[label]
            if round_count:
                speedup = self._estimate_mean(self._get_log_speedups(label, partner))
                centers[label] = centers[partner] - speedup.center
        return centers

    def get_seconds(self, label: str) -> float:
        return math.exp(self._centers[label])

    def estimate_time(self, label: str) -> Estimate:
        return self._estimate_mean(self._get_log_times(label)).move_center(self._centers[label])

    def estimate_speedup(self, label: str, other: str) -> Estimate:
        """`other`'s time over `label`'s, with the interval of the rounds in which both ran."""
        if label == other:
            return Estimate(0.0, 0.0)
        center = self._centers[other] - self._centers[label]
        if not (speedups := self._get_log_speedups(label, other)):
            return Estimate(center, math.inf)
        paired = self._estimate_mean(speedups)
        return paired if self._is_format_1 else paired.move_center(center)
