"""Intervals for the change in many timings between two runs, as pure functions of their rounds.

Two runs are not interleaved, so their rounds are not paired. Each interval includes the variance of
its rounds, a correction for the number of timings compared, the uncertainty of the machine's drift,
and the between-run variance that the rounds of one run do not show.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit

from algorace.analysis.statistics import Estimate, TrimmedMean, compute_trimmed_mean
from algorace.grouping import group_by

FALSE_ALARM_RATE = 0.05
"""The probability that any interval of a comparison lies wholly above the true ratio."""
MIN_POOLED_TIMINGS = 8
"""From this many timings, variances are pooled and the between-run variance is estimated."""
PRIOR_DEGREES_OF_FREEDOM = 6
"""The weight of the median variance when it is pooled with one timing's variance."""
MAD_TO_SD = 1.4826
TRIM_FRACTION = 0.2
MAX_DRIFT_DISAGREEMENT = math.log(1.25)
"""A backend whose time moved this much more than the fixed workload's has changed, even if its
digest has not: it may read a file or a variable that has."""


@dataclass(frozen=True)
class Timings:
    """One backend's log times for one phase of one case: one for each worker set, in both runs."""

    backend: str
    unchanged: bool
    """Whether the backend's code and packages are the same in both."""
    old: Sequence[float]
    new: Sequence[float]


@dataclass(frozen=True)
class LogRatio:
    center: float
    variance: float
    degrees_of_freedom: float


def _compare_means(old: TrimmedMean, new: TrimmedMean) -> LogRatio:
    """Yuen's comparison of two trimmed means."""
    variance = old.standard_error**2 + new.standard_error**2
    if not 0 < variance < math.inf:
        return LogRatio(
            new.center - old.center, variance, old.degrees_of_freedom + new.degrees_of_freedom
        )
    welch_df = variance**2 / sum(
        side.standard_error**4 / side.degrees_of_freedom for side in (old, new)
    )
    return LogRatio(new.center - old.center, variance, welch_df)


def _bound_drift(drift_estimates: Sequence[float]) -> tuple[float, float]:
    """Return the center and half-width of a range that contains every estimate of the drift.

    A slower machine slows different code by different factors, so the half-width is at least a
    fraction of the drift itself, and a larger fraction if there is only one estimate.
    """
    center = (max(drift_estimates) + min(drift_estimates)) / 2
    fraction = 1 / 2 if len(drift_estimates) == 1 else 1 / 4
    return center, max(max(drift_estimates) - center, fraction * abs(center))


def estimate_time_ratios(timings: Sequence[Timings], control: float) -> list[Estimate]:
    """Return new time / old time, less drift. `control` is the fixed workload's log ratio."""
    log_ratios = [
        _compare_means(*(compute_trimmed_mean(v, TRIM_FRACTION) for v in (timing.old, timing.new)))
        for timing in timings
    ]
    by_backend = group_by(zip(timings, log_ratios, strict=True), lambda pair: pair[0].backend)
    backend_medians = {
        name: statistics.median(s.center for _, s in pairs) for name, pairs in by_backend.items()
    }
    control_backends = [
        name
        for name, pairs in by_backend.items()
        if all(timing.unchanged for timing, _ in pairs)
        and abs(backend_medians[name] - control) < MAX_DRIFT_DISAGREEMENT
    ]

    median_variance, between_run_variance, prior_df = 0.0, 0.0, 0
    finite = [
        (timing, s) for timing, s in zip(timings, log_ratios, strict=True) if s.variance < math.inf
    ]
    if len(finite) >= MIN_POOLED_TIMINGS:
        prior_df = PRIOR_DEGREES_OF_FREEDOM
        median_variance = statistics.median(log_ratio.variance for _, log_ratio in finite)
        median_deviation = statistics.median(
            abs(s.center - backend_medians[timing.backend]) for timing, s in finite
        )
        between_run_variance = max(0.0, (MAD_TO_SD * median_deviation) ** 2 - median_variance)

    ratios = []
    for timing, log_ratio in zip(timings, log_ratios, strict=True):
        # A backend is never its own control: something other than its code may have slowed it.
        others = (backend_medians[name] for name in control_backends if name != timing.backend)
        drift, drift_half_width = _bound_drift([control, *others])
        half_width = math.inf
        if log_ratio.variance < math.inf:
            total_df = log_ratio.degrees_of_freedom + prior_df
            variance = (
                log_ratio.degrees_of_freedom * log_ratio.variance + prior_df * median_variance
            ) / total_df + between_run_variance
            quantile = float(stdtrit(total_df, 1 - FALSE_ALARM_RATE / max(len(finite), 10)))
            half_width = quantile * math.sqrt(variance) + drift_half_width
        ratios.append(Estimate(log_ratio.center - drift, half_width))
    return ratios
