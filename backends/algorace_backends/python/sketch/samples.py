"""Collecting the keys of low rank, in a dictionary."""

import numpy as np

from algorace_backends.drivers.sketch.linear import Words
from algorace_backends.drivers.sketch.samples import Sizes
from algorace_problems.sketch.hashing import uniform


def collect(
    keys: Words, weights: Sizes, salt: np.uint64, threshold: float, found: Words, largest: Sizes
) -> int:
    sample: dict[int, float] = {}
    read, seed = 0, int(salt)
    while read < len(keys) and 2 * len(sample) < len(found):
        key, weight = keys.item(read), weights.item(read) if len(weights) else 1.0
        if weight > 0 and uniform(key, seed) / weight <= threshold:
            sample[key] = max(weight, sample.get(key, 0.0))
        read += 1
    found[: len(sample)] = list(sample)
    largest[: len(sample)] = list(sample.values())
    return read
