"""Intervals, verdicts and the stopping rule, as pure functions of observations."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter
from typing import Literal, Self

from scipy.special import stdtrit

from algorace.grouping import group_by

# Stopping as soon as an interval is narrow favors runs whose spread is low by chance. This nominal
# level leaves a true coverage of about 99%, which the tests show by simulation.
NOMINAL_LEVEL = 0.997
TRIM_FRACTION = 0.1
MIN_CORRELATION = 0.1
EFFECT_FRACTION = 0.15
MAX_CONVERGED_HALF_WIDTH = 0.3
RANGE_MARGIN = math.log(2)
"""An interval ends this far beyond its most extreme observation. With two or three observations,
Student's t would otherwise doubt a lead that every one of them shows many times over."""

Verdict = Literal["baseline", "equivalent", "faster", "slower", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """A positive quantity. The fields are logarithms."""

    center: float
    half_width: float
    floor: float = -math.inf
    ceiling: float = math.inf
    needs_clusters: bool = False
    """Most of the variance is shared within clusters, so only more of them can reduce it."""
    degrees_of_freedom: int = 0

    @property
    def value(self) -> float:
        return math.exp(self.center)

    @property
    def low(self) -> float:
        return max(self.center - self.half_width, self.floor)

    @property
    def high(self) -> float:
        return min(self.center + self.half_width, self.ceiling)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """`None` if there is no interval, or if it spans more than twelve orders of magnitude."""
        if self.high - self.low > math.log(1e12):
            return None
        return math.exp(self.low), math.exp(self.high)

    def compute_upper_bound(self, probability: float) -> float:
        """`high`, or more if the truth may exceed it only with a smaller `probability`."""
        if not self.degrees_of_freedom:
            return self.high
        quantile = float(stdtrit(self.degrees_of_freedom, 1 - probability))
        scale = max(1.0, quantile / _get_quantile(self.degrees_of_freedom))
        return min(self.center + scale * self.half_width, self.ceiling)

    def invert(self) -> Self:
        return replace(self, center=-self.center, floor=-self.ceiling, ceiling=-self.floor)

    def move_center(self, center: float) -> Self:
        """Widen the interval so that it has a new center and still contains the old interval."""
        return replace(
            self,
            center=center,
            half_width=self.half_width + abs(center - self.center),
            floor=min(self.floor, center),
            ceiling=max(self.ceiling, center),
        )


@dataclass(frozen=True)
class TrimmedMean:
    center: float
    standard_error: float
    degrees_of_freedom: int


def _winsorize(values: Sequence[float], trim: float) -> list[float]:
    """Clip the fraction `trim` at each end to the nearest of the other values."""
    cut_count, ordered = int(trim * len(values)), sorted(values)
    low, high = ordered[cut_count], ordered[-1 - cut_count]
    return [low if value < low else high if value > high else value for value in values]


def compute_trimmed_mean(values: Sequence[float], trim: float = TRIM_FRACTION) -> TrimmedMean:
    """With Tukey and McLaughlin's standard error. `trim` is the fraction cut from each end."""
    cut_count, winsorized = int(trim * len(values)), _winsorize(values, trim)
    kept = sorted(values)[cut_count : len(values) - cut_count]
    center, degrees_of_freedom = math.fsum(kept) / len(kept), len(kept) - 1
    if not degrees_of_freedom:
        return TrimmedMean(center, math.inf, 0)
    mean = math.fsum(winsorized) / len(winsorized)
    squares = math.fsum((value - mean) ** 2 for value in winsorized)
    standard_error = math.sqrt(squares / (len(kept) * degrees_of_freedom))
    return TrimmedMean(center, standard_error, degrees_of_freedom)


@cache
def _get_quantile(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + NOMINAL_LEVEL) / 2))


def _widen_for_clusters(
    mean: TrimmedMean, values: Sequence[float], clusters: Sequence[Hashable], trim: float
) -> TrimmedMean:
    """Add the variance that the values of one cluster share.

    That part rests on few clusters, so Satterthwaite's formula lowers the degrees of freedom as it
    grows. It may also look small by chance, so it is never taken to be under `MIN_CORRELATION`.
    """
    groups = group_by(zip(clusters, _winsorize(values, trim), strict=True), itemgetter(0)).values()
    count, group_count = len(values), len(groups)
    if group_count == count:
        return mean
    if group_count == 1:
        return TrimmedMean(mean.center, math.inf, 0)
    center = math.fsum(value for group in groups for _, value in group) / count
    # The sandwich estimator, with the correction for clusters of unequal size.
    clustered = math.fsum(
        math.fsum(value - center for _, value in group) ** 2 / (1 - len(group) / count)
        for group in groups
    ) / ((mean.degrees_of_freedom + 1) ** 2)
    independent, mean_size = mean.standard_error**2, sum(len(g) ** 2 for g in groups) / count
    shared = max(clustered - independent, MIN_CORRELATION * (mean_size - 1) * independent)
    if not shared:
        return mean
    degrees_of_freedom = (independent + shared) ** 2 / (
        independent**2 / mean.degrees_of_freedom + shared**2 / (group_count - 1)
    )
    return TrimmedMean(
        mean.center,
        math.sqrt(independent + shared),
        min(mean.degrees_of_freedom, round(degrees_of_freedom)),
    )


def estimate_mean(
    logarithms: Sequence[float],
    trim: float = TRIM_FRACTION,
    clusters: Sequence[Hashable] | None = None,
) -> Estimate:
    """Observations with equal items in `clusters` may share an error. By default none do."""
    mean = independent = compute_trimmed_mean(logarithms, trim)
    if clusters is not None and mean.degrees_of_freedom:
        mean = _widen_for_clusters(mean, logarithms, clusters, trim)
    if not mean.degrees_of_freedom:
        return Estimate(mean.center, math.inf)
    return Estimate(
        mean.center,
        mean.standard_error * _get_quantile(mean.degrees_of_freedom),
        floor=min(logarithms) - RANGE_MARGIN,
        ceiling=max(logarithms) + RANGE_MARGIN,
        degrees_of_freedom=mean.degrees_of_freedom,
        needs_clusters=mean.standard_error**2 > 2 * independent.standard_error**2,
    )


def decide_verdict(speedup: Estimate, precision: float) -> Verdict:
    margin = math.log1p(precision)
    if -margin <= speedup.low and speedup.high <= margin:
        return "equivalent"
    if speedup.low > 0 and speedup.center > margin:
        return "faster"
    if speedup.high < 0 and speedup.center < -margin:
        return "slower"
    return "inconclusive"


def compute_target_half_width(log_ratio: float, precision: float) -> float:
    """A half-width that is narrow beside `precision`, or beside the effect."""
    effect, margin = abs(log_ratio), math.log1p(precision)
    return max(
        margin / 2, min(effect / 2, margin), min(EFFECT_FRACTION * effect, MAX_CONVERGED_HALF_WIDTH)
    )


def has_converged(ratio: Estimate, precision: float) -> bool:
    """An interval that has only just come to exclude 1 is never narrow enough."""
    target = compute_target_half_width(ratio.center, precision)
    # A ratio just inside `precision` needs a narrower interval to be called equivalent.
    is_open = decide_verdict(ratio, precision) == "inconclusive"
    return ratio.half_width < (target / 2 if is_open else target)
