"""Drawing click logs from a logistic model in which tokens and users both have effects."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import optimize, sparse, special

from algorace_problems.io.schema import CLICK_FEATURES
from algorace_problems.sgd_model.dataset import Rows
from algorace_problems.sgd_model.hashing import UNKNOWN_USER

EFFECTS = (0.1, -0.55, 0.08, 0.04)
"""The weights of depth, position, gender and age."""
TOKEN_EFFECT_SCALE = 1.5
FREQUENT_USER_FRACTION, UNKNOWN_USER_FRACTION = 0.25, 0.02
POPULATION_PER_ROW = 0.58
"""With the fractions above, this gives the real logs' 0.42 distinct users for each row."""
BLOCK_ROWS = 2**15


def _draw_users(rng: np.random.Generator, count: int, population: int) -> NDArray[np.int64]:
    """A few frequent users, drawn by Zipf's law, account for a quarter of the rows."""
    user_class, quantile = rng.random((2, count))
    ranks = np.where(
        user_class < FREQUENT_USER_FRACTION, population**quantile, 1 + population * quantile
    )
    return np.where(user_class > 1 - UNKNOWN_USER_FRACTION, UNKNOWN_USER, ranks.astype(np.int64))


def _draw_columns(
    rng: np.random.Generator, count: int, tokens: int, vocabulary: int
) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Each row draws from half of some bands of ranks, which widen as in Zipf's law."""
    bands, token_offset = 2 * tokens, len(CLICK_FEATURES)
    edges = np.geomspace(1, vocabulary - bands + 1, bands + 1).round().astype(np.int32)
    edges += np.arange(bands + 1, dtype=np.int32) - 1
    ids = np.append(rng.permutation(vocabulary) + token_offset, vocabulary + token_offset).astype(
        np.int32
    )
    columns, lengths = [], []
    for start in range(0, count, BLOCK_ROWS):
        draws = 2 * rng.random((min(BLOCK_ROWS, count - start), bands))
        ranks = np.where(draws < 1, edges[:-1] + (draws * np.diff(edges)).astype(np.int32), -1)
        leading = np.broadcast_to(
            np.arange(token_offset, dtype=np.int32), (len(ranks), token_offset)
        )
        block = np.sort(np.hstack([leading, ids[ranks]]))
        kept = block < ids[-1]
        columns.append(block[kept])
        lengths.append(kept.sum(axis=1))
    return np.concatenate(columns), np.cumsum(np.concatenate([[0], *lengths]))


def draw_clicks(
    rng: np.random.Generator,
    training_rows: int,
    count: int,
    *,
    tokens: int,
    vocabulary: int,
    click_rate: float,
    user_effect: float,
    dtype: DTypeLike,
) -> Rows:
    population = max(2, round(POPULATION_PER_ROW * training_rows))
    users = _draw_users(rng, count, population)
    is_known = np.arange(population + 1) != UNKNOWN_USER
    genders, ages = (
        rng.choice([-1, 1], len(is_known)) * is_known,
        rng.integers(1, 7, len(is_known)) * is_known,
    )
    depths = rng.integers(1, 4, count)
    columns, starts = _draw_columns(rng, count, tokens, vocabulary)
    values = np.ones(len(columns), dtype)
    for index, field in enumerate([depths, rng.integers(depths) + 1, genders[users], ages[users]]):
        values[starts[:-1] + index] = field
    weights = np.append(EFFECTS, rng.normal(0, TOKEN_EFFECT_SCALE / tokens**0.5, vocabulary))
    indptr = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
    features = sparse.csr_array((values, columns, indptr), (count, len(weights)))
    margins = features @ weights + (rng.normal(0, user_effect, len(is_known)) * is_known)[users]
    sample = margins[:200_000]
    bound = np.abs(sample).max() + abs(special.logit(click_rate)) + 1
    offset = optimize.brentq(lambda b: special.expit(sample + b).mean() - click_rate, -bound, bound)
    labels = rng.random(count) < special.expit(margins + offset)
    return Rows(features, labels.astype(np.int8), users)
