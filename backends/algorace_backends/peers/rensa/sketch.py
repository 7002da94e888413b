"""Rensa's classic R-MinHash, which reads every member. Its `rho` calls only sample them."""

from typing import Any

import numpy as np
import rensa
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.inputs import as_sets
from algorace_backends.peers.signatures import compute_agreement
from algorace_problems.sketch.params import MinHashParams


class MinHash:
    own_method = True

    def __init__(self, params: MinHashParams) -> None:
        self.params = params

    def update(self, sets: Any) -> None:
        starts, members = as_sets(sets)
        self._digests = rensa.RMinHash.digest_matrix_from_flat_token_hashes(
            members.astype(np.uint64),
            starts.view(np.uint64),
            self.params.permutations,
            self.params.seed % 2**64,
        )

    @property
    def signatures(self) -> NDArray[np.uint32]:
        """Rensa returns these as lists, which each `query` pays for, and `update` does not."""
        return np.array(self._digests.to_rows(), np.uint32)

    def query(self, pairs: ArrayLike) -> NDArray[np.float64]:
        return compute_agreement(self.signatures, pairs)
