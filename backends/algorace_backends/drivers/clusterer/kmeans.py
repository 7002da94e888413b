"""k-means, on all the points at once or a chunk at a time."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.arrays import as_matrix
from algorace_problems.clusterer.lloyd import Assigner, StreamSummary, kmeans, split_into_chunks
from algorace_problems.clusterer.params import MAX_MAGNITUDE, KMeansParams, StreamParams
from algorace_problems.clusterer.validation import Floats, Labels, as_weights, check_shape


class Kernels(Protocol):
    def make_assigner(
        self, points: NDArray[Any], weights: Floats, params: KMeansParams
    ) -> Assigner: ...


def as_points(points: ArrayLike, width: int | None = None) -> NDArray[Any]:
    return as_matrix(points, "points", width=width, largest=MAX_MAGNITUDE)


class KMeans:
    def __init__(self, kernels: Kernels, params: KMeansParams) -> None:
        self._kernels, self.params = kernels, params

    def fit(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        rows = as_points(points)
        masses = as_weights(weights, len(rows))
        found = kmeans(self._kernels.make_assigner, rows, masses, self.params)
        self.centers, self.labels = found.centers, found.labels
        self.cost, self.updates = found.cost, found.updates


class StreamKMeans:
    def __init__(self, kernels: Kernels, params: StreamParams) -> None:
        self._kernels, self.params = kernels, params
        self._lloyd = params.get_kmeans_params()
        self._reset()

    def _reset(self) -> None:
        self._summary = StreamSummary(self._kernels.make_assigner, self.params)
        self._centers: Floats | None = None

    def partial_fit(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take one chunk, and keep only its k weighted centres."""
        rows = as_points(points, self._summary.width)
        if len(rows):
            self._summary.add(rows, as_weights(weights, len(rows), all_zero=True))
            self._centers = None

    @property
    def centers(self) -> Floats:
        """The centres of all the chunks so far."""
        if self._centers is None:
            self._centers = self._summary.centers()
        return self._centers

    def label(self, points: ArrayLike, weights: ArrayLike | None = None) -> tuple[Labels, float]:
        """Each point's nearest centre, and the cost of these points."""
        rows = as_points(points, self.centers.shape[1])
        if not len(rows):
            raise ValueError("there are no points to label")
        masses = as_weights(weights, len(rows), all_zero=True)
        assigner = self._kernels.make_assigner(rows, masses, self._lloyd)
        assigner.assign(self.centers)
        return assigner.finish_run(self.centers)

    def fit(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        """One pass finds the centres, and a second the labels and cost."""
        rows = as_points(points)
        check_shape(self.params, rows.shape)
        masses = as_weights(weights, len(rows))
        self._reset()
        for part in split_into_chunks(self.params, len(rows)):
            self._summary.add(rows[part], masses[part])
        self.labels, self.cost = self.label(rows, masses)
