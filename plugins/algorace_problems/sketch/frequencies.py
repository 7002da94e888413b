"""The phases and validation of the sketches that estimate each key's total weight."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Mismatch,
    Output,
    Params,
    Phase,
    Quality,
    Tolerance,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.sketch import protocols
from algorace_problems.sketch.charts import make_error_chart
from algorace_problems.sketch.data import STREAM_GENERATORS
from algorace_problems.sketch.dataset import Stream, sum_magnitudes
from algorace_problems.sketch.files import STREAM_READERS
from algorace_problems.sketch.params import (
    MEDIAN_DECAY,
    CountMedianParams,
    CountMinParams,
    SimpleCountParams,
)

FALSE_POSITIVE_RATE = 1e-9


def _update_sketch(sketch: Any, trial: Trial[Stream, Any]) -> None:
    sketch.update(trial.inputs.keys, trial.inputs.weights)


def _query_sketch(sketch: Any, trial: Trial[Stream, Any]) -> Any:
    return concrete_array(sketch.query(trial.inputs.queries))


UPDATE = Phase("update", _update_sketch, changes=True)


def check_total_weight(limit: int, stream: Stream) -> None:
    if stream.total >= limit:
        raise InputError(
            f"the weights add up to more than this sketch's 64-bit counters hold ({limit - 1:,})"
        )


def _compute_error_metrics(
    stream: Stream, estimates: NDArray[Any], counter_count: int
) -> dict[str, float]:
    errors, is_nonzero = np.abs(estimates - stream.counts), stream.counts != 0
    relative = np.abs(errors[is_nonzero] / stream.counts[is_nonzero])
    return {
        "mean_error": errors.mean(),
        "max_error": errors.max(),
        "mean_relative_error": relative.mean() if is_nonzero.any() else 0,
        "table_bytes": 8 * counter_count,
    }


def _check_error_bound(delta: float, stream: Stream, actual: Metrics) -> None:
    """Check the (epsilon, delta) guarantee, with a margin for sampling error."""
    count = len(stream.queries)
    limit = delta + 4 * math.sqrt(delta / count) + 1 / count
    if actual["share_past_bound"] > limit:
        location = "the fraction of keys whose error exceeds the bound that epsilon sets"
        raise Mismatch(location, f"at most {limit:.3g}", f"{actual['share_past_bound']:.3g}")


class _FrequencySketch[ParamsT: Params](Algorithm[Stream, ParamsT]):
    phases = (UPDATE, Phase("query", _query_sketch, changes=False))
    generators = STREAM_GENERATORS
    readers = STREAM_READERS
    # An estimate is a ratio of integers, and one lost update must be detected in any stream.
    tolerance = Tolerance(double=1e-14)
    # Good hash functions differ randomly in mean error, especially when it is near zero.
    quality = Quality("mean_error", higher_is_better=False, relative_margin=1, absolute_margin=1)

    def admit(self, trial: Trial[Stream, ParamsT]) -> None:
        check_total_weight(2**63, trial.inputs)

    def perturb(self, inputs: Stream, rng: np.random.Generator, workspace: Workspace) -> Stream:
        return inputs.shift_keys(rng, workspace)

    def charts(self, trial: Trial[Stream, ParamsT], outputs: Mapping[str, Output]) -> list[Chart]:
        estimates = {label: output["query"] for label, output in outputs.items()}
        return [make_error_chart(trial.inputs, estimates)]


class CountMin(_FrequencySketch[CountMinParams]):
    """Estimates each key's total weight, and never underestimates it."""

    name = "count_min"
    protocol = protocols.CounterSketch
    params = CountMinParams

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_streams

        return generate_streams(like, signed=False, width=[2048, 1, 7, 100], depth=[5, 1, 2])

    def admit(self, trial: Trial[Stream, CountMinParams]) -> None:
        weights = trial.inputs.weights
        if weights is not None and weights.min(initial=0) < 0:
            row = int(np.argmax(weights < 0))
            raise InputError(
                f"count_min takes no negative weights, and row {row + 1} has {weights[row]}"
            )
        super().admit(trial)

    def assess(self, trial: Trial[Stream, CountMinParams], output: Output) -> Metrics:
        stream, params = trial.inputs, trial.params
        estimates = as_numbers("query", output["query"], stream.counts.shape)
        expect_all("query", estimates >= stream.counts, stream.counts, estimates, "at least")
        expect_all("query", estimates <= stream.total, stream.total, estimates, "at most")
        exceeds_bound = estimates - stream.counts > math.e / params.width * stream.total
        metrics = _compute_error_metrics(stream, estimates, params.width * params.depth)
        return metrics | {"share_past_bound": exceeds_bound.mean()}

    def check_floor(
        self, trial: Trial[Stream, CountMinParams], expected: Metrics, actual: Metrics
    ) -> None:
        _check_error_bound(math.exp(-trial.params.depth), trial.inputs, actual)


class CountMedian(_FrequencySketch[CountMedianParams]):
    """Estimates each key's total weight when updates may be negative."""

    name = "count_median"
    protocol = protocols.CounterSketch
    params = CountMedianParams

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_streams

        return generate_streams(like, signed=True, width=[2048, 1, 7, 100], depth=[5, 1, 2, 8])

    def assess(self, trial: Trial[Stream, CountMedianParams], output: Output) -> Metrics:
        stream, params = trial.inputs, trial.params
        estimates = as_numbers("query", output["query"], stream.counts.shape)
        norm = stream.total if stream.weights is None else sum_magnitudes(stream.key_totals[1])
        expect_all("query", np.abs(estimates) <= norm, norm, estimates, "a magnitude of at most")
        if stream.weights is None:
            expect_all("query", estimates >= stream.counts, stream.counts, estimates, "at least")
        exceeds_bound = np.abs(estimates - stream.counts) > 2 * math.e / params.width * norm
        metrics = _compute_error_metrics(stream, estimates, params.width * params.depth)
        return metrics | {"share_past_bound": exceeds_bound.mean()}

    def check_floor(
        self, trial: Trial[Stream, CountMedianParams], expected: Metrics, actual: Metrics
    ) -> None:
        _check_error_bound(math.exp(-MEDIAN_DECAY * trial.params.depth), trial.inputs, actual)


class SimpleCount(_FrequencySketch[SimpleCountParams]):
    """Estimates each key's total weight without bias, from signed accumulators."""

    name = "simple_count"
    protocol = protocols.CounterSketch
    params = SimpleCountParams

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_streams

        return generate_streams(like, signed=True, k=[256, 1, 65])

    def admit(self, trial: Trial[Stream, SimpleCountParams]) -> None:
        check_total_weight(2**62 // trial.params.k, trial.inputs)

    def assess(self, trial: Trial[Stream, SimpleCountParams], output: Output) -> Metrics:
        """An error is a sum of terms with random signs, so Hoeffding's inequality bounds it."""
        stream, k = trial.inputs, trial.params.k
        estimates = as_numbers("query", output["query"], stream.counts.shape)
        squares = np.square(stream.key_totals[1], dtype=float).sum()
        # The margin covers rounding in the subtraction, where one key has nearly all the weight.
        variances = (squares * (1 + 1e-14) - np.square(stream.counts, dtype=float)) / k
        errors = estimates - stream.counts
        is_plausible = errors**2 <= 2 * math.log(2 * len(errors) / FALSE_POSITIVE_RATE) * variances
        expect_all("query", is_plausible, stream.counts, estimates, "near")
        return _compute_error_metrics(stream, estimates, k) | {
            "bias": errors.mean(),
            "rms_error": math.sqrt((errors**2).mean()),
            "theory_rms_error": math.sqrt(variances.mean()),
        }

    def check_floor(
        self, trial: Trial[Stream, SimpleCountParams], expected: Metrics, actual: Metrics
    ) -> None:
        check_rms_error(actual, min(trial.params.k, len(trial.inputs.queries)))


def check_rms_error(actual: Metrics, observation_count: int, resolution: float = 0) -> None:
    """Check the RMS error against its expectation, with a margin for `observation_count`."""
    limit = (1.5 + 5 / math.sqrt(observation_count)) * actual["theory_rms_error"] + resolution
    if actual["rms_error"] > limit:
        raise Mismatch("the RMS error", f"at most {limit:.3g}", f"{actual['rms_error']:.3g}")
