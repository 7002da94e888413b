"""Comparing two normalized results: their structure exactly, and their floats within rounding."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from algorace.problem import Mismatch
from algorace.problem.agreement import NoiseRequired
from algorace_problems.function.floats import FloatNoise, Floats, describe_errors
from algorace_problems.function.structure import FloatLeaf, StructuralComparator
from algorace_worker.tree import Tree


@dataclass(frozen=True)
class NoiseTrees:
    """Each function's results on arguments whose floats were moved by a few ULPs."""

    expected: list[Tree]
    actual: list[Tree]
    argument_epsilon: float
    argument_magnitude: float


def _measure_noise(name: str, tree: Tree, perturbed_trees: list[Tree]) -> dict[str, Floats]:
    """By path, the largest change of each float."""
    changes: dict[str, Floats] = {}
    for perturbed in perturbed_trees:
        comparator = StructuralComparator(tree, perturbed, continues_on_mismatch=True)
        with contextlib.suppress(Mismatch):
            comparator.compare_roots(name)
        for leaf in comparator.float_leaves:
            errors = leaf.difference.errors
            previous = changes.get(leaf.path, errors)
            if previous.shape == errors.shape:
                changes[leaf.path] = np.maximum(previous, np.where(np.isinf(errors), 0, errors))
    return changes


def _get_leaf_noise(changes: dict[str, Floats], leaf: FloatLeaf) -> Floats | float:
    noise = changes.get(leaf.path)
    if noise is None:
        return 0.0
    shape = leaf.difference.expected.shape
    # The two results may hold the same values in differently shaped containers.
    return noise.reshape(shape) if noise.size == math.prod(shape) else float(np.median(noise))


def compare_trees(
    name: str, expected: Tree, actual: Tree, tolerance: float | None, noise: NoiseTrees | None
) -> float:
    """Return the largest error as a fraction of its array's scale, or raise `Mismatch`.

    The result is NaN if the trees agree but are not the same value. `NoiseRequired` asks for a
    second call with `noise`.
    """
    comparator = StructuralComparator(expected, actual)
    comparator.compare_roots(name)
    if noise and comparator.float_leaves:
        expected_changes = _measure_noise(name, expected, noise.expected)
        actual_changes = _measure_noise(name, actual, noise.actual)
    deviation = 0.0
    for leaf in comparator.float_leaves:
        difference = leaf.difference
        leaf_noise = (
            None
            if noise is None
            else FloatNoise(
                _get_leaf_noise(expected_changes, leaf),
                _get_leaf_noise(actual_changes, leaf),
                noise.argument_epsilon,
                noise.argument_magnitude,
            )
        )
        is_mismatch = difference.find_mismatches(tolerance, leaf_noise)
        errors, scale = difference.errors, difference.scale
        if is_mismatch.any():
            index = np.unravel_index(np.argmax(is_mismatch), is_mismatch.shape)
            may_be_noise = tolerance is None and noise is None
            actual_text = (
                f"{difference.actual[index]} ({describe_errors(errors, is_mismatch, scale)})"
            )
            raise (NoiseRequired if may_be_noise else Mismatch)(
                leaf.path, difference.expected[index], actual_text, leaf.locate_entry(index)
            )
        deviation = max(deviation, float(errors.max()) / (scale or 1.0))
    return math.nan if comparator.is_approximate and not deviation else deviation
