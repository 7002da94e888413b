"""MinHash signatures of a batch of sets."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.arrays import aligned_empty
from algorace_backends.drivers.sketch.inputs import as_pairs, as_sets, require_mergeable
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.sketch.params import MinHashParams

Hashes = NDArray[np.uint32]
Indices = NDArray[np.int64]

EMPTY = 2**32 - 1
GRAIN = 600_000
"""Members that are worth a thread."""
POSITIONS_PER_MEMBER = 4
POSITION_GRAIN = 3_000_000


class Kernels(Protocol):
    def compute_signatures(
        self, starts: Indices, members: NDArray[Any], salt: np.uint64, hashes: Hashes, out: Hashes
    ) -> None:
        """Write row i's signature, of `members[starts[i]:starts[i + 1]]` (int32 or int64).

        From two thirds of the signature's length, a set gives about half the positions a member of
        their own. Compiled kernels then compute the other hashes only for empty bins.
        """

    def compute_agreement(
        self, signatures: Hashes, pairs: Indices, out: NDArray[np.float64]
    ) -> None:
        """Write the fraction of positions at which each pair's signatures are equal."""


@lru_cache(maxsize=256)
def _get_initial_state(seed: int, permutations: int) -> tuple[np.uint64, Hashes, Hashes]:
    """The salt, the coefficients and no signatures. Making them costs more than a few sets do."""
    params = MinHashParams(seed=seed, permutations=permutations)
    return np.uint64(params.salt), params.coefficients, np.empty((0, permutations), np.uint32)


class MinHash:
    def __init__(self, kernels: Kernels, params: MinHashParams) -> None:
        self.params = params
        self._salt, self._hashes, self.signatures = _get_initial_state(
            params.seed, params.permutations
        )
        self._kernels = kernels

    def update(self, sets: Any) -> None:
        """Add the columns of row i of a sparse matrix to set i."""
        starts, members = as_sets(sets)
        params, salt, hashes, compute_signatures = (
            self.params,
            self._salt,
            self._hashes,
            self._kernels.compute_signatures,
        )
        signatures = aligned_empty((len(starts) - 1, params.permutations), np.uint32)
        total = len(members) + signatures.size // POSITIONS_PER_MEMBER
        if total < 2 * GRAIN:
            compute_signatures(starts, members, salt, hashes, signatures)
        else:
            chunks = split_range(total, params.threads, GRAIN)
            # Threads get equal work, however uneven the sets.
            work = starts + np.arange(len(starts)) * params.permutations // POSITIONS_PER_MEMBER
            cuts = [*work.searchsorted([chunk.start for chunk in chunks]), len(signatures)]
            parts = [(starts[a : b + 1], signatures[a:b]) for a, b in pairwise(cuts)]
            run_parallel(
                lambda part: compute_signatures(part[0], members, salt, hashes, part[1]), parts
            )
        self._merge_signatures(signatures)

    def _merge_signatures(self, signatures: Hashes) -> None:
        if not len(self.signatures):
            self.signatures = signatures
            return
        shorter, longer = sorted((self.signatures, signatures), key=len)
        np.minimum(longer[: len(shorter)], shorter, out=longer[: len(shorter)])
        self.signatures = longer

    def query(self, pairs: ArrayLike) -> NDArray[np.float64]:
        """Estimate the Jaccard similarity of each pair of rows. Two empty sets have 1."""
        numbers = as_pairs(pairs)
        if len(numbers) and numbers.item(numbers.argmax()) >= len(self.signatures):
            raise ValueError(f"a pair names a set outside the {len(self.signatures)} there are")
        rows = numbers.view(np.int64)
        estimates = np.empty(len(rows))
        run_parallel(
            lambda part: self._kernels.compute_agreement(
                self.signatures, rows[part], estimates[part]
            ),
            split_range(len(rows), self.params.threads, POSITION_GRAIN // self.params.permutations),
        )
        return estimates

    def merge(self, other: Self) -> Self:
        """Replace each set by its union with the set in the same row of `other`."""
        require_mergeable(np.array_equal(self._hashes, other._hashes))
        self._merge_signatures(other.signatures.copy())
        return self
