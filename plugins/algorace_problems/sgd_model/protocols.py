"""What an sgd_model backend's objects must implement, for type checkers."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

LOSS_INTERVAL = 100
DECISION_THRESHOLD = 0.5 + 1e-9
"""The predicted label is 1 above this probability, so that rounding breaks no tie."""


class Classifier(Protocol):
    """`logistic`. With `personalise`, both methods get the rows' users as one more argument."""

    @property
    def weights(self) -> ArrayLike: ...

    @property
    def intercept(self) -> float: ...

    def fit(self, X: Any, y: NDArray[Any], /) -> object: ...

    def predict(self, X: Any, /) -> ArrayLike: ...


class PersonalisedClassifier(Classifier, Protocol):
    """A `Classifier` that supports `personalise`."""

    def fit(self, X: Any, y: NDArray[Any], users: NDArray[Any] | None = None, /) -> object: ...

    def predict(self, X: Any, users: NDArray[Any] | None = None, /) -> ArrayLike: ...


class Predictor(Protocol):
    """`kalman` and `rnn`. `y` is the true states, or `None`."""

    def fit(self, X: NDArray[Any], y: NDArray[Any] | None, /) -> object: ...

    def predict(self, X: NDArray[Any], /) -> ArrayLike: ...
