"""One round of LightGBM, with no shrinkage or penalty."""

from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_backends.peers.squared_error import require_gini, require_two_classes
from algorace_problems.tree_splitter.nodes import LEAF, Nodes
from algorace_problems.tree_splitter.params import HistogramParams

MAX_LEAVES = 2**17
DEFAULT_LEFT, MISSING_TYPE, NAN_IS_MISSING = 0b10, 0b1100, 0b1000
"""Bits of a node's decision type."""


class HistogramTree:
    own_method = True

    def __init__(self, params: HistogramParams) -> None:
        require_gini(params)
        self._params = params

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> None:
        validate_sparse(X, "X")
        require_two_classes(y)
        params = self._params
        leaves = min(len(y) // params.min_samples_leaf, 2 ** min(params.max_depth or 32, 32))
        if leaves > MAX_LEAVES:
            raise Unsupported(f"grows at most {MAX_LEAVES:,} leaves; set max_depth")
        settings = {
            "objective": "regression",
            "learning_rate": 1,
            "max_depth": params.max_depth or -1,
            "num_leaves": max(2, leaves),
            "min_data_in_leaf": params.min_samples_leaf,
            "min_gain_to_split": params.min_gain / 2,
            "max_bin": params.bins,
            "min_data_in_bin": 1,
            # This avoids a trial of both layouts, which one tree would not amortize.
            "force_col_wise": True,
            # In megabytes. Unlimited, wide data would have it clear gigabytes of histograms.
            "histogram_pool_size": 16,
            "num_threads": params.threads,
            "seed": params.seed % 2**31,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(X, y, params=settings)
        self._booster = lightgbm.train(settings, data, 1, keep_training_booster=True)

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        validate_sparse(X, "X")
        means = np.asarray(self._booster.predict(X, num_threads=self._params.threads))
        return (means > 0.5).view(np.uint8)

    @property
    def nodes(self) -> Nodes:
        """Its inner nodes, and then its leaves, which it numbers -1, -2 and so on."""
        lines = self._booster.model_to_string().partition("end of trees")[0].splitlines()
        fields = dict(line.split("=", 1) for line in lines if "=" in line)
        feature, threshold, kind, left, right = (
            np.array(fields[name].split(), float if name == "threshold" else int)
            for name in ("split_feature", "threshold", "decision_type", "left_child", "right_child")
        )
        # Where training had no NaN, it takes one for zero.
        knows_nan = kind & MISSING_TYPE == NAN_IS_MISSING
        missing_left = np.where(knows_nan, kind & DEFAULT_LEFT > 0, threshold >= 0)
        left, right = (np.where(side < 0, len(feature) + ~side, side) for side in (left, right))
        leaves = np.full(len(feature) + 1, LEAF)
        inner = feature, threshold, missing_left, left, right
        return Nodes(*(np.concatenate([values, leaves]) for values in inner))
