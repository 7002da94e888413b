"""Logistic regression by SGD, a row at a time. `decay.py` has the weights' two forms."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from algorace_backends.drivers.sgd_model.decay import MIN_SCALE, Model
from algorace_backends.drivers.sgd_model.rows import Block, Hashing
from algorace_problems.sgd_model.hashing import MIX_MULTIPLIERS
from algorace_problems.sgd_model.protocols import DECISION_THRESHOLD, LOSS_INTERVAL

MASK = 2**64 - 1
Row = list[tuple[int, float]]


def _iterate_rows(starts: Any, columns: Any, values: Any, width: int = 0) -> Iterator[Row]:
    ends = starts.tolist() or range(0, len(values) + 1, width)
    for start, stop in pairwise(ends):
        column_indices = columns[start:stop].tolist() if len(starts) else range(width)
        yield list(zip(column_indices, values[start:stop].tolist(), strict=True))


def _is_in_bounds(row: Row, weights: Any) -> bool:
    return all(0 <= column < len(weights) for column, _ in row)


def _dot(row: Row, weights: Any) -> float:
    total = (
        sum(weights[column] * x for column, x in row) if _is_in_bounds(row, weights) else math.nan
    )
    return total if math.isfinite(total) else math.nan


def _sigmoid(margin: float) -> float:
    small = math.exp(-abs(margin))
    return (1 if margin >= 0 else small) / (1 + small)


def _apply_decay(model: Model, row: Row, now: float) -> None:
    for column, _ in row if len(model.stamps) and _is_in_bounds(row, model.stored) else ():
        model.stored[column] *= math.exp((now - model.stamps[column]) * model.log_decays[column])
        model.stamps[column] = now


def _shrink(model: Model, scale: float) -> float:
    """Correct the weights that have their own penalty, and fold in a scale that is too small."""
    if len(model.penalty_columns):
        model.stored[model.penalty_columns] *= model.penalty_ratios
    if scale >= MIN_SCALE:
        return scale
    model.stored[:] *= scale
    return 1.0


def train(starts: Any, columns: Any, values: Any, model: Model, training_state: Any) -> bool:
    labels, rule, losses = training_state
    scale, intercept, loss, step = model.running.tolist()
    weights: Any = model.stored.data
    averages = []
    rows = _iterate_rows(starts, columns, values, len(weights))
    for row, label in zip(rows, labels.tolist(), strict=True):
        _apply_decay(model, row, step)
        probability = _sigmoid(scale * _dot(row, weights) + intercept)
        if math.isnan(probability):
            return False
        step += 1
        _apply_decay(model, row, step)
        if not len(model.stamps):
            scale = _shrink(model, scale * rule.decay)
        move = rule.rate * (label - probability)
        intercept = rule.intercept_decay * intercept + move
        for column, x in row:
            weights[column] += move / scale * x
        loss += (
            label - (probability > DECISION_THRESHOLD if rule.loss_by_label else probability)
        ) ** 2
        if not step % LOSS_INTERVAL:
            averages.append(loss / step)
    model.running[:], losses[:] = (scale, intercept, loss, step), averages
    return True


def score(starts: Any, columns: Any, values: Any, weights: Any, out: Any) -> bool:
    weights = memoryview(weights)
    out[:] = products = [
        _dot(row, weights) for row in _iterate_rows(starts, columns, values, len(weights))
    ]
    return not any(map(math.isnan, products))


def _mix(key: int) -> int:
    key = (key ^ key >> 30) * MIX_MULTIPLIERS[0] & MASK
    key = (key ^ key >> 27) * MIX_MULTIPLIERS[1] & MASK
    return key ^ key >> 31


def hash_rows(starts: Any, columns: Any, values: Any, hashing: Hashing, out: Block) -> None:
    user_salts, salt, unhashed, buckets = hashing

    def hash_entry(column: int, x: float, salt: int) -> tuple[int, float]:
        key = _mix(column + salt & MASK)
        return unhashed + ((key >> 32) * buckets >> 32), -x if key & 1 else x

    entries: Row = []
    out.starts[0] = 0
    for i, row in enumerate(_iterate_rows(starts, columns, values)):
        entries += [(c, x) if c < unhashed else hash_entry(c, x, int(salt)) for c, x in row]
        if user_salt := int(user_salts[i]):
            entries += [hash_entry(c, x, user_salt) for c, x in row if c >= unhashed]
        out.starts[i + 1] = len(entries)
    out.columns[: len(entries)] = [column for column, _ in entries]
    out.values[: len(entries)] = [x for _, x in entries]
