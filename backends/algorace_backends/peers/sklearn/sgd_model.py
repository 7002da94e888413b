"""scikit-learn's SGDClassifier, set to take the same steps as `logistic`."""

from typing import Any
from unittest import mock

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.linear_model import SGDClassifier, _base

from algorace import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.sgd_model.agreement import FLOAT32_TOLERANCE
from algorace_problems.sgd_model.hashing import hashed
from algorace_problems.sgd_model.params import LogisticParams


def _needs_float64(params: LogisticParams, count: int) -> bool:
    """On float32 rows it rounds the decay to float32, and each step compounds the same error."""
    decay = 1 - params.learning_rate * params.l2
    remembered = min(params.epochs * count, 1 / (1 - decay)) if decay < 1 else 0
    return remembered * abs(float(np.float32(decay)) / decay - 1) > FLOAT32_TOLERANCE


class Logistic:
    def __init__(self, params: LogisticParams) -> None:
        if params.penalties or params.intercept_l2:
            raise Unsupported(
                "scikit-learn has one penalty for the weights, and none for the intercept"
            )
        self._params = params
        self._model = SGDClassifier(
            loss="log_loss",
            penalty="l2" if params.l2 else None,
            alpha=params.l2,
            learning_rate="constant",
            eta0=params.learning_rate,
            max_iter=params.epochs,
            tol=None,
            shuffle=False,
        )

    def _convert_rows(self, features: Any, users: Any) -> Any:
        validate_sparse(features, "X")
        rows = hashed(self._params, features, users)
        if sparse.issparse(rows) and rows.indices.dtype != np.int32:
            parts = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
            return sparse.csr_array(parts, rows.shape)
        return rows

    def fit(self, X: Any, y: NDArray[Any], users: Any = None) -> None:
        if y.min() == y.max():
            raise Unsupported("scikit-learn needs both classes")
        rows = self._convert_rows(X, users)
        widened = rows.dtype == np.float32 and _needs_float64(self._params, len(y))
        if widened and sparse.issparse(rows):
            parts = rows.data.astype(np.float64), rows.indices, rows.indptr
            rows = sparse.csr_array(parts, rows.shape)
        elif widened:
            rows = rows.astype(np.float64)
        # On sparse rows it slows the intercept a hundredfold, and no parameter turns that off.
        with (
            mock.patch.object(_base, "SPARSE_INTERCEPT_DECAY", 1.0),
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            self._model.fit(rows, y)
        if widened:
            # Otherwise `predict` would convert its rows too.
            self._model.coef_ = self._model.coef_.astype(np.float32)
        self.weights, self.intercept = self._model.coef_[0], float(self._model.intercept_[0])

    def predict(self, X: Any, users: Any = None) -> NDArray[Any]:
        with sklearn.config_context(assume_finite=True):
            return special.expit(self._model.decision_function(self._convert_rows(X, users)))
