"""The phases and validation of the L0 sampler."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from algorace.problem import Algorithm, Example, Metrics, Mismatch, Output, Phase, Trial, Workspace
from algorace_problems.sketch import protocols
from algorace_problems.sketch.data import STREAM_GENERATORS
from algorace_problems.sketch.dataset import Stream
from algorace_problems.sketch.files import STREAM_READERS
from algorace_problems.sketch.frequencies import UPDATE, check_total_weight
from algorace_problems.sketch.params import L0SamplerParams

L0Trial = Trial[Stream, L0SamplerParams]
FALSE_POSITIVE_RATE = 1e-5


def _query_sketch(sketch: Any, trial: L0Trial) -> Any:
    return sketch.query()


class L0Sampler(Algorithm[Stream, L0SamplerParams]):
    """Draws a key uniformly from those whose weights do not add up to zero."""

    name = "l0_sampler"
    protocol = protocols.KeySampler
    params = L0SamplerParams
    phases = (UPDATE, Phase("query", _query_sketch, changes=False))
    generators = STREAM_GENERATORS
    readers = STREAM_READERS

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_streams

        return generate_streams(like, signed=True, repetitions=[12, 1])

    def admit(self, trial: L0Trial) -> None:
        check_total_weight(2**62, trial.inputs)

    def output(self, instance: Any, results: Mapping[str, Any], trial: L0Trial) -> Output:
        """Include the moments, since one sampled key is weak evidence of a correct sketch."""
        key = results.get("query")
        return {
            "query": None if key is None else operator.index(key) % 2**64,
            "moments": [operator.index(moment) for moment in instance.moments],
        }

    def perturb(self, inputs: Stream, rng: np.random.Generator, workspace: Workspace) -> Stream:
        return inputs.shift_keys(rng, workspace)

    def assess(self, trial: L0Trial, output: Output) -> Metrics:
        keys, totals = trial.inputs.key_totals
        support, terms = keys[totals != 0].view(np.uint64), totals[totals != 0].astype(object)
        moments = []
        for _ in range(3):
            moments.append(terms.sum())
            terms *= support.astype(object)
        if output["moments"] != moments:
            raise Mismatch("moments", moments, output["moments"])
        key = output["query"]
        if key is not None and np.uint64(key) not in support:
            raise Mismatch("query", "a key of non-zero weight", key)
        return {"failed": float(key is None and len(support) > 0), "support": len(support)}

    def compare(self, trial: L0Trial, expected: Output, actual: Output) -> float:
        for name in expected:
            if actual[name] != expected[name]:
                raise Mismatch(name, expected[name], actual[name])
        return 0.0

    def check_floor(self, trial: L0Trial, expected: Metrics, actual: Metrics) -> None:
        if actual["failed"] and 3.0**-trial.params.repetitions < FALSE_POSITIVE_RATE:
            raise Mismatch("query", "a key", None)
