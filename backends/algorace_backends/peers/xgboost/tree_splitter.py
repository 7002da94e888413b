"""One round of XGBoost, with no shrinkage or penalty."""

import json
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_backends.peers.single_precision import require_distinct, widen_thresholds
from algorace_backends.peers.squared_error import require_gini, require_two_classes
from algorace_problems.tree_splitter.nodes import LEAF, Nodes
from algorace_problems.tree_splitter.params import HistogramParams, TreeParams


class _Booster:
    def __init__(self, params: TreeParams) -> None:
        require_gini(params)
        self._params = params

    def _train(self, matrix: type, X: NDArray[Any], y: NDArray[Any], **options: Any) -> None:
        validate_sparse(X, "X")
        require_two_classes(y)
        params, self._X = self._params, X
        shared = {
            "nthread": params.threads,
            **{k: options[k] for k in options.keys() & {"max_bin"}},
        }
        try:
            data = matrix(X, y, **shared)
        except xgboost.core.XGBoostError as error:
            if "`inf`" in str(error):
                raise Unsupported("takes no value that is infinite in float32") from None
            raise
        settings = {
            "objective": "reg:squarederror",
            "base_score": 0.5,
            "eta": 1,
            "lambda": 0,
            "gamma": params.min_gain / 2,
            "max_depth": min(params.max_depth or len(y), len(y)),
            "min_child_weight": params.min_samples_leaf,
        }
        self._booster = xgboost.train(settings | shared | options, data, num_boost_round=1)

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        validate_sparse(X, "X")
        return (self._booster.inplace_predict(X) > 0.5).view(np.uint8)

    @property
    def nodes(self) -> Nodes:
        # Here, so that it is no part of the peer's time.
        require_distinct(self._X)
        model = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        tree = {name: np.array(values) for name, values in model["trees"][0].items()}
        # Its rows go left when they are strictly below.
        limits = np.nextafter(tree["split_conditions"].astype(np.float32), np.float32("-inf"))
        left, right = tree["left_children"], tree["right_children"]
        feature = np.where(left < 0, LEAF, tree["split_indices"])
        return Nodes(feature, widen_thresholds(limits), tree["default_left"], left, right)


class Tree(_Booster):
    def __init__(self, params: TreeParams) -> None:
        super().__init__(params)
        if params.min_gain:
            raise Unsupported("prunes its exact tree afterwards, which is not min_gain")

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> None:
        self._train(xgboost.DMatrix, X, y, tree_method="exact")


class HistogramTree(_Booster):
    own_method = True

    def __init__(self, params: HistogramParams) -> None:
        super().__init__(params)
        self._bins = params.bins

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> None:
        self._train(xgboost.QuantileDMatrix, X, y, tree_method="hist", max_bin=self._bins)
