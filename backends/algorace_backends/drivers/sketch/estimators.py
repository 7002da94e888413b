"""Unbiased estimates from weighted samples."""

import math
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from algorace.errors import format_unknown_name
from algorace_problems.sketch.hashing import uniform
from algorace_problems.sketch.params import Estimator


class Sample(NamedTuple):
    keys: NDArray[np.uint64]
    """In order."""
    weights: NDArray[np.float64]
    threshold: float
    """A sampled key's probability was min(1, threshold * weight)."""

    def get_weights(self, keys: NDArray[np.uint64]) -> NDArray[np.float64]:
        """0 for a key that was not sampled."""
        if not len(self.keys):
            return np.zeros(keys.shape)
        positions = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[positions] == keys, self.weights[positions], 0.0)


def overlap(first: Sample, second: Sample, salt: int) -> tuple[float, float, float]:
    """The sums of minima and of maxima, and their ratio, which is capped at 1.

    Given the other keys' hashes, a key enters a sample if its rank is under the kth smallest of
    their ranks. Dividing by that probability makes each term unbiased. A minimum is known if the
    key is in both samples. A maximum is known if its rank is under both thresholds, which holds for
    at least the k keys that a sample of the maxima themselves would have.
    """
    keys = np.union1d(first.keys, second.keys)
    weights = np.array([sample.get_weights(keys) for sample in (first, second)])
    thresholds = np.empty_like(weights)
    for row, sample in enumerate((first, second)):
        is_complete = sample.threshold == math.inf
        kth = math.inf if is_complete else (uniform(sample.keys, salt) / sample.weights).max()
        thresholds[row] = np.where(weights[row] > 0, sample.threshold, kth)

    smallest, largest, rank_limit = weights.min(axis=0), weights.max(axis=0), thresholds.min(axis=0)
    shared = smallest > 0
    probabilities = (thresholds[:, shared] * weights[:, shared]).min(axis=0, initial=1)
    minima = float((smallest[shared] / probabilities).sum())
    known = uniform(keys, salt) / largest < rank_limit
    maxima = float(np.maximum(largest, 1 / rank_limit)[known].sum())
    return minima, maxima, min(1.0, minima / maxima) if maxima else 1.0


def difference(
    sample: Sample, pairs: NDArray[np.uint64], salt: int, estimator: Estimator
) -> NDArray[np.float64]:
    """Estimate w1 - w2 for pairs with w1 >= w2, from a Poisson sample."""
    if estimator not in get_args(Estimator):
        raise ValueError(format_unknown_name("estimator", estimator, get_args(Estimator)))
    alpha = sample.threshold
    first, second = sample.get_weights(pairs).T
    if (broken := (first > 0) & (first < second)).any():
        raise ValueError(f"in pair {broken.argmax()}, the first key weighs less than the second")
    # A sampled weight over its probability is the larger of the weight and 1 / alpha.
    high, low = np.maximum(first, 1 / alpha), np.maximum(second, 1 / alpha)
    if estimator == "inverse":
        return high * (first > 0) - low * (second > 0)
    p1, p2 = (np.where(side > 0, np.minimum(1, alpha * side), 1) for side in (first, second))
    if estimator == "both":
        return np.where((first > 0) & (second > 0), (first - second) / p1 / p2, 0)
    # Cohen's L* estimator. The sample shows that p2 is at most `bound`, and over a uniform hash
    # the mean of ln(p1 / bound), where that is positive, is p1 - p2.
    bound = np.where(second > 0, p2, uniform(pairs[:, 1], salt))
    below_cap = np.log(np.maximum(1, p1 / bound)) / alpha
    return np.where(first > 0, (below_cap + (high - low)) / p1, 0)
