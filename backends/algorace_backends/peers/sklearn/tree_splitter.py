"""scikit-learn's decision tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from algorace import Unsupported
from algorace_backends.peers.single_precision import require_distinct, widen_thresholds
from algorace_problems.tree_splitter.nodes import Nodes
from algorace_problems.tree_splitter.params import TreeParams

MIN_DIFFERENCE = 1e-7
"""It takes closer values for equal."""


def _as_float32(X: NDArray[Any], requirements: Any) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return np.require(X, np.float32, requirements)


class Tree:
    def __init__(self, params: TreeParams) -> None:
        if params.criterion == "error" or params.max_depth == 0:
            raise Unsupported("has neither the error criterion nor a depth of 0")
        self._params = params

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> None:
        # It reads a column at a time, and its search for NaN rejects a read-only array.
        params, columns, self._X = self._params, _as_float32(X, "FW"), X
        if np.isinf(columns).any():
            raise Unsupported("takes no value that is infinite in float32")
        self._model = DecisionTreeClassifier(
            criterion=params.criterion,
            max_depth=params.max_depth,
            min_samples_leaf=params.min_samples_leaf,
            min_impurity_decrease=params.min_gain / len(y),
            random_state=params.seed % 2**32,
        ).fit(columns, y)

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        return self._model.predict(_as_float32(X, "C"), check_input=False)

    def predict_proba(self, X: NDArray[Any]) -> NDArray[Any]:
        return self._model.predict_proba(_as_float32(X, "C"), check_input=False)

    @property
    def nodes(self) -> Nodes:
        # Here, so that it is no part of the peer's time.
        require_distinct(self._X, MIN_DIFFERENCE)
        tree = self._model.tree_
        threshold = tree.threshold
        if self._X.dtype != np.float32:
            limits = threshold.astype(np.float32)
            below = np.nextafter(limits, np.float32("-inf"))
            threshold = widen_thresholds(np.where(limits > threshold, below, limits))
        children = tree.children_left, tree.children_right
        return Nodes(tree.feature, threshold, tree.missing_go_to_left, *children)
