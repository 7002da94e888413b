"""MinHash, one set and one permutation at a time."""

from itertools import pairwise
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.sketch.minhash import EMPTY, Hashes, Indices
from algorace_problems.sketch.hashing import mix


def compute_signatures(
    starts: Indices, members: NDArray[Any], salt: np.uint64, hashes: Hashes, out: Hashes
) -> None:
    permutations = hashes.T.tolist()
    for row, (start, stop) in enumerate(pairwise(starts.tolist())):
        words = [divmod(mix(member, int(salt)), 2**32) for member in members[start:stop].tolist()]
        signature = [
            2**31 + (min([(a * x + b) % 2**32 for x, _ in words], default=EMPTY) >> 1)
            for a, b in permutations
        ]
        for x, y in words:
            bin_index = y * len(signature) >> 32
            signature[bin_index] = min(signature[bin_index], x >> 1)
        out[row] = signature


def compute_agreement(signatures: Hashes, pairs: Indices, out: NDArray[np.float64]) -> None:
    out[:] = [
        sum(map(eq, signatures[first].tolist(), signatures[second].tolist(), strict=True))
        / signatures.shape[1]
        for first, second in pairs.tolist()
    ]
