"""The compiled version of `algorace_problems.sketch.hashing`."""

import numpy as np

from algorace_backends.numba.jit import kernel

FIRST, SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@kernel()
def mix(key: np.uint64, salt: np.uint64) -> np.uint64:
    word = key ^ salt
    word = (word ^ word >> np.uint64(30)) * FIRST
    word = (word ^ word >> np.uint64(27)) * SECOND
    return word ^ word >> np.uint64(31)
