"""Logistic regression by SGD. Each step waits for the last, so its chain of sums is kept short."""

import math
from typing import Any

import numpy as np

from algorace_backends.drivers.sgd_model.decay import MIN_SCALE, Model
from algorace_backends.drivers.sgd_model.rows import Block, Hashing
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.sgd_model.products import add_row, dot, dot_four_rows, get_row_span
from algorace_problems.sgd_model.protocols import DECISION_THRESHOLD, LOSS_INTERVAL

# Unsigned indices avoid numba's test for negative ones.
U: Any = np.uint64


@helper(fastmath={"contract"}, forceinline=True)
def _sigmoid(margin: float) -> float:
    """Near zero, exp(margin / 16) is up / down, its [6/6] Padé approximant, to 13 digits or more.

    That has a shorter chain of operations than the library's exp.
    """
    if abs(margin) > 16:
        return 1 / (1 + math.exp(-margin))
    square = margin * margin
    fourth = square * square
    even = 1 + square * (5 / 11264)
    even += fourth * (1 / 51904512 + square * (1 / 11161546260480))
    odd = margin * (1 / 32 + square * (1 / 270336) + fourth * (1 / 16609443840))
    up, down = even + odd, even - odd
    for _ in range(4):
        up, down = up * up, down * down
    return up / (up + down)


@helper()
def _apply_decay(model: Model, columns: Any, start: int, stop: int, now: int) -> None:
    for k in range(start, stop):
        j = U(columns[U(k)] if len(columns) else k - start)
        if j < U(len(model.stored)) and model.stamps[j] < now:
            model.stored[j] *= math.exp((now - model.stamps[j]) * model.log_decays[j])
            model.stamps[j] = now


@helper(forceinline=True)
def _shrink(model: Model, scale: float) -> float:
    """Correct the weights that have their own penalty, and fold in a scale that is too small."""
    for k in range(len(model.penalty_columns)):
        model.stored[U(model.penalty_columns[k])] *= model.penalty_ratios[k]
    if scale >= MIN_SCALE:
        return scale
    for k in range(len(model.stored)):
        model.stored[k] *= scale
    return 1.0


@kernel(fastmath={"contract"}, _nrt=False)
def train(starts: Any, columns: Any, values: Any, model: Model, training_state: Any) -> bool:
    labels, rule, losses = training_state
    weights, running, stamped = model.stored, model.running, len(model.stamps) > 0
    scale, intercept, loss, step = running[0], running[1], running[2], int(running[3])
    recorded, next_report = 0, LOSS_INTERVAL - step % LOSS_INTERVAL + step
    for i in range(len(labels)):
        start, stop = get_row_span(starts, i, len(weights))
        if stamped:
            _apply_decay(model, columns, start, stop, step)
        product = dot(columns, values, start, stop, weights)
        if product - product != 0:
            return False
        probability = _sigmoid(scale * product + intercept)
        step += 1
        if stamped:
            _apply_decay(model, columns, start, stop, step)
        else:
            scale = _shrink(model, scale * rule.decay)
        error = labels[i] - probability
        intercept = rule.intercept_decay * intercept + rule.rate * error
        add_row(columns, values, start, stop, weights, rule.rate / scale * error)
        loss += (
            (probability > DECISION_THRESHOLD) != labels[i] if rule.loss_by_label else error * error
        )
        if step == next_report:
            losses[recorded] = loss / step
            recorded, next_report = recorded + 1, next_report + LOSS_INTERVAL
    running[0], running[1], running[2], running[3] = scale, intercept, loss, step
    return True


@kernel(_nrt=False)
def score(starts: Any, columns: Any, values: Any, weights: Any, out: Any) -> bool:
    quarter = 0 if len(starts) else len(out) // 4
    for i in range(quarter):
        dot_four_rows(values, i, quarter, weights, out)
    for i in range(4 * quarter, len(out)):
        start, stop = get_row_span(starts, i, len(weights))
        out[U(i)] = dot(columns, values, start, stop, weights)
    invalid_count = 0
    for i in range(len(out)):
        invalid_count += out[i] - out[i] != 0
    return invalid_count == 0


@helper(forceinline=True)
def _mix(key: Any) -> Any:
    key = (key ^ key >> U(30)) * U(0xBF58476D1CE4E5B9)
    key = (key ^ key >> U(27)) * U(0x94D049BB133111EB)
    return key ^ key >> U(31)


@kernel(_nrt=False)
def hash_rows(starts: Any, columns: Any, values: Any, hashing: Hashing, out: Block) -> None:
    user_salts, salt, unhashed, buckets = hashing
    new_starts, new_columns, new_values = out
    filled = new_starts[0] = 0
    for i in range(len(user_salts)):
        start, count = starts[i], starts[i + 1] - starts[i]
        # The user's copy keeps the unhashed columns as zeros, so that its loop has no branch.
        for copy in range(2 if user_salts[i] else 1):
            user_salt = user_salts[i] if copy else salt
            for k in range(count):
                column = columns[U(start + k)]
                key = _mix(U(column) + user_salt)
                bucket = unhashed + np.int64((key >> U(32)) * U(buckets) >> U(32))
                sign = 1 - copy if column < unhashed else 1 - 2 * np.int64(key & U(1))
                new_columns[U(filled + k)] = column if column < unhashed else bucket
                new_values[U(filled + k)] = values[U(start + k)] * sign
            filled += count
        new_starts[i + 1] = filled
