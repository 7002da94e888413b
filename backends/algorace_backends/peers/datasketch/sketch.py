"""datasketch's MinHash, in bulk. It mixes integers itself, so they skip its default SHA-1."""

from itertools import pairwise
from typing import Any

import datasketch
import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace import Unsupported
from algorace_backends.drivers.sketch.inputs import as_sets
from algorace_backends.peers.signatures import compute_agreement
from algorace_problems.sketch.params import MinHashParams


class MinHash:
    own_method = True

    def __init__(self, params: MinHashParams) -> None:
        self.params = params

    def update(self, sets: Any) -> None:
        if sets.shape[1] > 2**32:
            raise Unsupported("takes members of at most 32 bits")
        starts, members = as_sets(sets)
        rows = (members[start:stop].tolist() for start, stop in pairwise(starts.tolist()))
        sketches = datasketch.MinHash.generator(
            rows, num_perm=self.params.permutations, seed=self.params.seed % 2**32, hashfunc=int
        )
        self.signatures = np.array([sketch.hashvalues for sketch in sketches])

    def query(self, pairs: ArrayLike) -> NDArray[np.float64]:
        return compute_agreement(self.signatures, pairs)
