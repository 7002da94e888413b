"""The phases and validation of MinHash."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Output,
    Phase,
    Quality,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.sketch import protocols
from algorace_problems.sketch.charts import make_estimate_chart
from algorace_problems.sketch.data import SET_GENERATORS
from algorace_problems.sketch.dataset import Sets
from algorace_problems.sketch.files import SET_READERS
from algorace_problems.sketch.frequencies import FALSE_POSITIVE_RATE, check_rms_error
from algorace_problems.sketch.params import MinHashParams

MinHashTrial = Trial[Sets, MinHashParams]


def _update_sketch(sketch: Any, trial: MinHashTrial) -> None:
    sketch.update(trial.inputs.matrix)


def _query_sketch(sketch: Any, trial: MinHashTrial) -> Any:
    return concrete_array(sketch.query(trial.inputs.pairs))


class MinHash(Algorithm[Sets, MinHashParams]):
    """Signatures of sets, whose fraction of equal positions estimates Jaccard similarity."""

    name = "minhash"
    protocol = protocols.SetSketch
    params = MinHashParams
    phases = (
        Phase("update", _update_sketch, changes=True),
        Phase("query", _query_sketch, changes=False),
    )
    generators = SET_GENERATORS
    readers = SET_READERS
    quality = Quality(
        "rms_error", higher_is_better=False, relative_margin=1, absolute_margin=0.02, phase="update"
    )

    def examples(self, like: Example | None) -> Any:
        from algorace_problems.sketch.examples import generate_sets

        return generate_sets(like, permutations=[128, 1, 3, 17])

    def output(self, instance: Any, results: Mapping[str, Any], trial: MinHashTrial) -> Output:
        return {"signatures": np.asarray(instance.signatures), "query": results["query"]}

    def perturb(self, inputs: Sets, rng: np.random.Generator, workspace: Workspace) -> Sets:
        """Rotate the sets by one row, and the members by a random amount."""
        count, universe = inputs.matrix.shape
        matrix = inputs.matrix[np.roll(np.arange(count), 1)]
        matrix.indices[:] = (matrix.indices + rng.integers(1, max(2, universe))) % universe
        matrix.has_sorted_indices = False
        matrix.sort_indices()
        return Sets(matrix, inputs.pairs[::-1].copy())

    def assess(self, trial: MinHashTrial, output: Output) -> Metrics:
        """For any hash, the count of equal positions has at most binomial variance."""
        from scipy.special import rel_entr

        generate_sets, length = trial.inputs, trial.params.permutations
        signatures = as_numbers(
            "signatures", output["signatures"], (generate_sets.matrix.shape[0], length)
        )
        estimates = as_numbers("query", output["query"], generate_sets.jaccard.shape)
        match_fractions = (
            signatures[generate_sets.pairs[:, 0]] == signatures[generate_sets.pairs[:, 1]]
        ).mean(axis=1)
        expect_all("query", np.abs(estimates - match_fractions) < 1e-6, match_fractions, estimates)
        # Chernoff's bound. Disjoint sets can still collide in a 32-bit hash.
        probability = generate_sets.jaccard.clip(min=1e-3)
        divergence = length * (
            rel_entr(match_fractions, probability) + rel_entr(1 - match_fractions, 1 - probability)
        )
        is_plausible = divergence <= math.log(2 * len(match_fractions) / FALSE_POSITIVE_RATE)
        is_between = (generate_sets.jaccard <= match_fractions) & (match_fractions <= probability)
        expect_all("query", is_plausible | is_between, generate_sets.jaccard, estimates, "near")
        errors = estimates - generate_sets.jaccard
        return {
            "rms_error": math.sqrt((errors**2).mean()),
            "bias": errors.mean(),
            "theory_rms_error": math.sqrt(
                (generate_sets.jaccard * (1 - generate_sets.jaccard)).mean() / length
            ),
            "sketch_bytes": signatures.nbytes,
        }

    def check_floor(self, trial: MinHashTrial, expected: Metrics, actual: Metrics) -> None:
        check_rms_error(actual, len(trial.inputs.pairs), 1 / trial.params.permutations)

    def charts(self, trial: MinHashTrial, outputs: Mapping[str, Output]) -> list[Chart]:
        estimates = {label: output["query"] for label, output in outputs.items()}
        return [make_estimate_chart("Jaccard similarity", trial.inputs.jaccard, estimates)]
