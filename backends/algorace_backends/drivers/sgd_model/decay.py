"""The weights of `logistic` between steps, and the two ways in which their decay is deferred.

Usually they share one scale factor, which is folded into them before it can underflow, and each
step corrects the few that have their own penalty. If those two passes would cost far more than a
row does, each weight instead has a stamp: the step up to which it has decayed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.arrays import aligned_zeros
from algorace_problems.sgd_model.cells import Floats
from algorace_problems.sgd_model.params import LogisticParams

MIN_SCALE = 1e-100
PRODUCTS_PER_STAMP = 32
"""Bringing one stamped weight up to date costs about as much as scaling this many."""
SCALE, INTERCEPT, TOTAL_LOSS, STEPS = range(4)


class Rule(NamedTuple):
    rate: float
    decay: float
    intercept_decay: float
    loss_by_label: bool

    @classmethod
    def of(cls, params: LogisticParams) -> Rule:
        rate = float(params.learning_rate)
        decays = 1 - rate * params.l2, 1 - rate * params.intercept_l2
        return cls(rate, *decays, params.loss == "label")


class Model(NamedTuple):
    stored: Floats
    running: Floats
    """At `SCALE`, `INTERCEPT`, `TOTAL_LOSS` and `STEPS`."""
    penalty_columns: NDArray[np.int64]
    penalty_ratios: Floats
    """Those columns' decay over the others'."""
    stamps: NDArray[np.int64]
    log_decays: Floats
    """Of each weight. This and `stamps` are empty if the weights share a scale."""

    @classmethod
    def create_zeros(cls, params: LogisticParams, size: int, values_in_row: int) -> Model:
        rate, decay = params.learning_rate, Rule.of(params).decay
        columns = np.array(list(params.penalties), np.int64)
        decays = np.array([1 - rate * penalty for penalty in params.penalties.values()])
        folds_per_step = math.log(decay) / math.log(MIN_SCALE)
        stamped = len(columns) + size * folds_per_step > PRODUCTS_PER_STAMP * values_in_row
        logs = np.full(size * stamped, math.log(decay))
        if stamped:
            logs[columns] = np.log(decays)
        running, stamps = np.array([1.0, 0, 0, 0]), np.zeros(len(logs), np.int64)
        # A dense step loads what the last one stored, which stalls across a cache line.
        stored = aligned_zeros((size,), np.float64)
        return cls(stored, running, columns, decays / decay, stamps, logs)

    def apply_pending_decay(self) -> Floats:
        """Return the unscaled weights, with the decay that is pending since their stamps."""
        if not len(self.stamps):
            return self.stored
        weights, used = np.zeros(len(self.stored)), np.flatnonzero(self.stored != 0)
        log_decay = (self.running[STEPS] - self.stamps[used]) * self.log_decays[used]
        weights[used] = self.stored[used] * np.exp(log_decay)
        return weights
