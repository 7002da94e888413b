"""Comparing many MinHash signatures, for which the libraries have only a call a pair."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def compute_agreement(signatures: NDArray[Any], pairs: ArrayLike) -> NDArray[np.float64]:
    first, second = np.asarray(pairs).T
    return (signatures[first] == signatures[second]).mean(axis=1)
