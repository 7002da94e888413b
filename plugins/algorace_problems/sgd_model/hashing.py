"""The signed hashing kernel, as every backend must compute it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.sgd_model.params import LogisticParams

MIX_MULTIPLIERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
UNKNOWN_USER = 0


def mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(MIX_MULTIPLIERS[0])
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(MIX_MULTIPLIERS[1])
    return keys ^ keys >> np.uint64(31)


def get_shared_salt(params: LogisticParams) -> np.uint64:
    return np.random.SeedSequence(params.seed).generate_state(1, np.uint64)[0]


def compute_user_salts(params: LogisticParams, users: Any, count: int) -> NDArray[np.uint64]:
    """Return a salt for each row's per-user hashing, or 0 for a row without a user."""
    if not params.personalise:
        return np.zeros(count, np.uint64)
    ids = np.asarray(users)
    if ids.dtype.kind not in "iu" or ids.shape != (count,):
        raise ValueError(f"`personalise` requires users: an integer for each of {count} rows")
    salts = mix(ids.astype(np.uint64) ^ ~get_shared_salt(params)) | np.uint64(1)
    return salts * (ids != UNKNOWN_USER)


def hashed(params: LogisticParams, features: Any, users: Any = None) -> Any:
    """Return the rows that the weights apply to. Without `buckets`, that is `features`."""
    if params.buckets is None:
        return features
    shared, *personal = compute_hashed_terms(params, features, users)
    return sum(personal, shared)


def compute_hashed_terms(params: LogisticParams, features: Any, users: Any) -> list[Any]:
    """Return new CSR matrices that sum to the hashed rows. Colliding entries are not merged."""
    from scipy import sparse

    if params.buckets is None:
        return [sparse.csr_array(features, copy=True)]
    rows = sparse.csr_array(features)
    count, unhashed_count, buckets = rows.shape[0], params.unhashed, np.uint64(params.buckets)
    shape, is_unhashed = (count, unhashed_count + params.buckets), rows.indices < unhashed_count

    def hash_columns(salts: Any, is_dropped: Any) -> Any:
        keys = mix(rows.indices.astype(np.uint64) + salts)
        bucket_indices = ((keys >> np.uint64(32)) * buckets >> np.uint64(32)).astype(
            np.int32
        ) + unhashed_count
        values = np.where(keys & np.uint64(1) & ~is_unhashed, -rows.data, rows.data) * ~is_dropped
        columns = np.where(is_unhashed, rows.indices, bucket_indices).astype(rows.indices.dtype)
        # SciPy merges repeated columns in place, which would rewrite shared row pointers.
        return sparse.csr_array((values, columns, rows.indptr.copy()), shape)

    shared = hash_columns(get_shared_salt(params), np.False_)
    if not params.personalise:
        return [shared]
    salts = np.repeat(compute_user_salts(params, users, count), np.diff(rows.indptr))
    return [shared, hash_columns(salts, is_unhashed | (salts == 0))]
