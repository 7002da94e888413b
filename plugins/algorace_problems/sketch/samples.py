"""The phases and validation of the weighted samplers."""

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
    Phase,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.sketch import protocols
from algorace_problems.sketch.charts import make_estimate_chart
from algorace_problems.sketch.data import VECTOR_GENERATORS
from algorace_problems.sketch.dataset import Vectors
from algorace_problems.sketch.files import VECTOR_READERS
from algorace_problems.sketch.frequencies import FALSE_POSITIVE_RATE
from algorace_problems.sketch.params import BottomKParams, PpsSampleParams

BottomKTrial = Trial[Vectors, BottomKParams]
PpsTrial = Trial[Vectors, PpsSampleParams]


def _format_sample(vector: int, keys: Any, weights: Any) -> dict[str, Any]:
    words = np.asarray(keys).astype(np.uint64)
    order = words.argsort()
    return {f"keys {vector}": words[order], f"weights {vector}": np.asarray(weights)[order]}


def _validate_sample(generate_vectors: Vectors, vector: int, output: Output) -> NDArray[np.uint64]:
    """Check that a sample's keys are distinct and have their true weights, and return them."""
    keys, location = output[f"keys {vector}"], f"weights {vector}"
    weights, true_weights = (
        as_numbers(location, output[location], keys.shape),
        generate_vectors.get_weights(keys, vector),
    )
    expect_all(f"keys {vector}", keys[1:] != keys[:-1], keys[:-1], keys[1:], "a key other than")
    expect_all(location, weights == true_weights, true_weights, weights)
    expect_all(location, weights > 0, 0, weights, "more than")
    return keys


def _update_both(sketch: Any, trial: BottomKTrial) -> None:
    for vector, weights in enumerate(trial.inputs.weights):
        sketch.update(trial.inputs.keys, weights, vector)


def _query_overlap(sketch: Any, trial: BottomKTrial) -> Any:
    return concrete_array(sketch.query(0, 1))


class BottomK(Algorithm[Vectors, BottomKParams]):
    """Coordinated priority samples, which estimate two vectors' weighted Jaccard similarity."""

    name = "bottom_k"
    protocol = protocols.PrioritySampler
    params = BottomKParams
    phases = (
        Phase("update", _update_both, changes=True),
        Phase("query", _query_overlap, changes=False),
    )
    generators = VECTOR_GENERATORS
    readers = VECTOR_READERS

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_vectors

        return generate_vectors(like, k=[3, 10, 256])

    def admit(self, trial: BottomKTrial) -> None:
        if len(trial.inputs.weights) != 2:
            raise InputError("`bottom_k` compares two vectors, and requires two weights per id")

    def output(self, instance: Any, results: Mapping[str, Any], trial: BottomKTrial) -> Output:
        first, second = (_format_sample(vector, *instance.sample(vector)) for vector in (0, 1))
        # Separate outputs, so that the sums' scale does not loosen the check of their ratio.
        minima, maxima, jaccard = results["query"]
        return first | second | {"minima": minima, "maxima": maxima, "jaccard": jaccard}

    def perturb(self, inputs: Vectors, rng: np.random.Generator, workspace: Workspace) -> Vectors:
        return inputs.shift_keys(rng)

    def assess(self, trial: BottomKTrial, output: Output) -> Metrics:
        max_weights, k = trial.inputs.entries[1], trial.params.k
        for vector, weights in enumerate(max_weights):
            size = len(_validate_sample(trial.inputs, vector, output))
            if size != (expected_size := min(k, np.count_nonzero(weights))):
                raise Mismatch(f"the size of sample {vector}", expected_size, size)
        minima, maxima, jaccard = (
            float(as_numbers(name, output[name], ())) for name in ("minima", "maxima", "jaccard")
        )
        for name, value in (("minima", minima), ("maxima", maxima)):
            expect_all(name, 0 <= value < math.inf, 0, value, "at least")
        ratio = min(1, minima / maxima) if maxima else 1
        expect_all("jaccard", math.isclose(jaccard, ratio), ratio, jaccard)
        true_minima, true_maxima = max_weights.min(axis=0).sum(), max_weights.max(axis=0).sum()
        return {
            "minima_error": abs(minima - true_minima) / (true_maxima or 1),
            "maxima_error": abs(maxima - true_maxima) / (true_maxima or 1),
            "jaccard_error": abs(jaccard - (true_minima / true_maxima if true_maxima else 1)),
            "sketch_bytes": 2 * 16 * k,
        }

    def check_floor(self, trial: BottomKTrial, expected: Metrics, actual: Metrics) -> None:
        """A priority sample's sum has a relative deviation of at most 1 / sqrt(k - 1)."""
        limit = 6 / math.sqrt(trial.params.k - 2)
        for name in ("minima_error", "maxima_error"):
            expect_all(name, actual[name] <= limit, limit, actual[name], "at most")


def _update_first(sketch: Any, trial: PpsTrial) -> None:
    sketch.update(trial.inputs.keys, trial.inputs.weights[0])


def _query_differences(sketch: Any, trial: PpsTrial) -> Any:
    return concrete_array(sketch.query(trial.inputs.pairs, estimator=trial.params.estimator))


class PpsSample(Algorithm[Vectors, PpsSampleParams]):
    """A Poisson sample in proportion to size, which estimates differences of two weights."""

    name = "pps_sample"
    protocol = protocols.PoissonSampler
    params = PpsSampleParams
    phases = (
        Phase("update", _update_first, changes=True),
        Phase("query", _query_differences, changes=False),
    )
    generators = VECTOR_GENERATORS
    readers = VECTOR_READERS

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_vectors

        return generate_vectors(
            like, alpha=[0.1, 1e-6, 100], estimator=["hashed", "both", "inverse"]
        )

    def admit(self, trial: PpsTrial) -> None:
        first, second = trial.inputs.get_weights(trial.inputs.pairs).T
        if trial.params.estimator == "both" and ((second == 0) & (first > 0)).any():
            raise InputError("the estimator `both` is biased where a weight is 0; use `hashed`")

    def output(self, instance: Any, results: Mapping[str, Any], trial: PpsTrial) -> Output:
        return _format_sample(0, *instance.sample()) | {"query": results["query"]}

    def perturb(self, inputs: Vectors, rng: np.random.Generator, workspace: Workspace) -> Vectors:
        return inputs.shift_keys(rng)

    def assess(self, trial: PpsTrial, output: Output) -> Metrics:
        generate_vectors, params = trial.inputs, trial.params
        keys = _validate_sample(generate_vectors, 0, output)
        distinct, max_weights = generate_vectors.entries
        probabilities = np.minimum(1, params.alpha * max_weights[0])
        if len(missing := np.setdiff1d(distinct[probabilities == 1], keys, assume_unique=True)):
            raise Mismatch(
                "the sample", f"the key {missing[0]}, whose probability is 1", "no such key"
            )
        # Bernstein's inequality.
        tail = math.log(2 / FALSE_POSITIVE_RATE)
        margin = math.sqrt(2 * tail * (probabilities * (1 - probabilities)).sum()) + 2 / 3 * tail
        size = probabilities.sum()
        expect_all("the sample's size", abs(len(keys) - size) <= margin, size, len(keys), "near")
        estimates = as_numbers("query", output["query"], (len(generate_vectors.pairs),))
        expect_all("query", np.isfinite(estimates), "a finite number", estimates)
        if params.estimator != "inverse":
            expect_all("query", estimates >= 0, 0, estimates, "at least")
        pairs = generate_vectors.get_weights(generate_vectors.pairs)
        errors = estimates - (pairs[:, 0] - pairs[:, 1])
        is_always_sampled = (params.alpha * pairs >= 1).all(axis=1)
        is_exact = np.abs(errors) <= 1e-9 * pairs[:, 0]
        expect_all("query", is_exact | ~is_always_sampled, estimates - errors, estimates)
        return {
            "bias": errors.mean(),
            "rms_error": math.sqrt((errors**2).mean()),
            "share_negative": (estimates < 0).mean(),
            "sketch_bytes": 16 * len(keys),
        }

    def check_floor(self, trial: PpsTrial, expected: Metrics, actual: Metrics) -> None:
        """Pairs have independent errors, so their mean is within a few standard errors of 0."""
        deviation = max(expected["rms_error"], actual["rms_error"])
        limit = 6 * deviation / math.sqrt(len(trial.inputs.pairs))
        expect_all("the bias", abs(actual["bias"]) <= limit, limit, actual["bias"], "within")

    def charts(self, trial: PpsTrial, outputs: Mapping[str, Output]) -> list[Chart]:
        first, second = trial.inputs.get_weights(trial.inputs.pairs).T
        estimates = {label: output["query"] for label, output in outputs.items()}
        return [make_estimate_chart("difference", first - second, estimates)]
