"""The hash function of the sketches whose analysis assumes a fully random one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

UINT64_MASK = 2**64 - 1
FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def mix[KeysT: (int, NDArray[np.uint64])](keys: KeysT, salt: int) -> KeysT:
    """SplitMix64's finaliser of `key ^ salt`: a bijection, so distinct keys never tie."""
    word: Any = keys ^ salt
    word = (word ^ word >> 30) * FIRST_MULTIPLIER & UINT64_MASK
    word = (word ^ word >> 27) * SECOND_MULTIPLIER & UINT64_MASK
    return word ^ word >> 31


def uniform[KeysT: (int, NDArray[np.uint64])](keys: KeysT, salt: int) -> Any:
    """Return a float in (0, 1] for each key."""
    return ((mix(keys, salt) >> 11) + 1) * 2.0**-53
