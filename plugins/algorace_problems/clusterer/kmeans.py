"""Validation of batch and streaming k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Metrics, Mismatch, Output, Quality, Trial, expect_all
from algorace_problems.clusterer import protocols
from algorace_problems.clusterer.clusterer import (
    Clusterer,
    compute_label_metrics,
    expect_close,
    get_centered_points,
    get_finite_array,
)
from algorace_problems.clusterer.dataset import Dataset
from algorace_problems.clusterer.lloyd import (
    Clustering,
    StreamSummary,
    compute_shift_threshold,
    kmeans,
    split_into_chunks,
)
from algorace_problems.clusterer.params import ClusterParams, KMeansParams, StreamParams
from algorace_problems.clusterer.partitions import match_centers, validate_labels
from algorace_problems.clusterer.replay import (
    FLOAT32_EPSILON,
    FLOAT64_EPSILON,
    CenteredPoints,
    Replay,
)
from algorace_problems.clusterer.validation import Floats

MAX_COST_RATIO = 3.0
"""The maximum ratio of another local optimum's cost to the reference's."""
FLOAT32_CENTER_ERROR = 1e-5
"""The error of a centre in float32 arithmetic, as a fraction of the points' radius."""
FLOAT64_CENTER_ERROR = 1e-12
"""The error of a centre in float64 arithmetic, as a fraction of the points' radius."""


def compute_center_tolerance(data: Dataset, *, use_float32: bool = False) -> float:
    """Return the rounding error of a centre, in the points' dtype or in float32."""
    centered = get_centered_points(data)
    if data.points.dtype == np.float32:
        return FLOAT32_CENTER_ERROR * centered.radius + FLOAT32_EPSILON * float(
            np.linalg.norm(centered.origin)
        )
    return (
        FLOAT32_CENTER_ERROR if use_float32 else 1e-9
    ) * centered.radius + 4 * centered.resolution


def _replay_batch(data: Dataset, params: KMeansParams) -> tuple[Replay, Clustering]:
    replay = Replay(FLOAT32_EPSILON)
    return replay, kmeans(replay.make_assigner, data.points, data.point_weights, params)


def _replay_stream(data: Dataset, params: StreamParams) -> Replay:
    replay = Replay(FLOAT32_EPSILON if data.points.dtype == np.float32 else 64 * FLOAT64_EPSILON)
    summary = StreamSummary(replay.make_assigner, params)
    for chunk in split_into_chunks(params, len(data)):
        summary.add(data.points[chunk], data.point_weights[chunk])
    replay.make_assigner(data.points, data.point_weights, params.get_kmeans_params()).assign(
        summary.centers()
    )
    return replay


def _find_omitted_points(
    centered: CenteredPoints, centers: Floats, labels: NDArray[Any]
) -> NDArray[np.intp]:
    """Return the points that their centre omits, in a float64 run that has otherwise converged.

    A cluster's residual, its weight times (mean - centre), is the sum of w (x - c) over the points
    that have just joined it, minus that over those that have left. A point that changes cluster
    adds at least as much to its old centre's residual as to its new one's, which is nearer. So
    however a tie was broken, one point cannot account for the only non-zero residual.
    """
    means, cluster_weights = centered.compute_means(centers, labels)
    offsets, tolerance = (
        np.linalg.norm(means - centers, axis=1),
        FLOAT64_CENTER_ERROR * centered.radius + centered.resolution,
    )
    cluster, others = offsets.argmax(), centers[(offsets <= tolerance) & (cluster_weights > 0)]
    residual, residual_tolerance = (
        cluster_weights[cluster] * (means - centers)[cluster],
        cluster_weights.max() * tolerance,
    )
    # The rounding error of a float32 sum could be mistaken for an omitted point.
    is_float64 = (others != others.astype(np.float32)).any()
    if (
        not is_float64
        or (offsets > tolerance).sum() != 1
        or np.linalg.norm(residual) < 8 * residual_tolerance
    ):
        return np.empty(0, np.intp)
    # An empty cluster can gain points whose mean equals its centre, and so have no residual.
    transferred = cluster_weights[:, None] * (centers[cluster] - centers)
    members = np.flatnonzero(
        (labels == cluster) & (centered.weights < cluster_weights[cluster] / 2)
    )
    if (np.linalg.norm(transferred - residual, axis=1) <= residual_tolerance).any():
        return np.empty(0, np.intp)
    contributions = centered.weights[members, None] * (centered.points[members] - centers[cluster])
    return members[np.linalg.norm(contributions - residual, axis=1) <= residual_tolerance]


class _CentroidClusterer[ParamsT: ClusterParams](Clusterer[ParamsT]):
    quality = Quality("cost", higher_is_better=False, relative_margin=0.02)

    def assess(self, trial: Trial[Dataset, ParamsT], output: Output) -> Metrics:
        data, k = trial.inputs, trial.params.k
        centered, centers = (
            get_centered_points(data),
            get_finite_array(output, "centers", (k, data.points.shape[1])),
        )
        labels = validate_labels(output["labels"], len(data), k)
        nearest, squares = (
            centered.find_nearest(centers).labels,
            centered.compute_squared_distances(centers, labels),
        )
        tolerance = centered.estimate_rounding_error(
            squares, FLOAT32_EPSILON, compute_center_tolerance(data)
        )
        is_nearest = squares <= centered.compute_squared_distances(centers, nearest) + tolerance
        expect_all("labels", is_nearest, nearest, labels, "the nearest centre,")
        cost = float(centered.weights @ squares)
        limit = centered.weights @ tolerance + FLOAT32_CENTER_ERROR * cost
        expect_close("cost", cost, get_finite_array(output, "cost", ()), cost, limit)
        means, cluster_weights = centered.compute_means(centers, labels)
        gain = float(cluster_weights @ np.square(means - centers).sum(axis=1))
        return {"cost": cost, "gain_left": gain, **compute_label_metrics(data, labels)}

    def _compare_centers(
        self, data: Dataset, expected: Output, actual: Output, limit: float
    ) -> Any:
        centers = get_finite_array(actual, "centers", expected["centers"].shape)
        order = match_centers(expected["centers"], centers)
        radius = get_centered_points(data).radius
        return order, expect_close("centers", expected["centers"], centers[order], radius, limit)

    def compare(self, trial: Trial[Dataset, ParamsT], expected: Output, actual: Output) -> float:
        data = trial.inputs
        order, deviation = self._compare_centers(
            data, expected, actual, compute_center_tolerance(data)
        )
        labels = np.argsort(order)[validate_labels(actual["labels"], len(data), len(order))]
        expect_all("labels", labels == expected["labels"], expected["labels"], labels)
        return deviation

    def _compute_cost_tolerance(self, data: Dataset) -> float:
        """Return the cost that rounding of the centres alone can cause."""
        return (
            float(data.point_weights.sum()) * compute_center_tolerance(data, use_float32=True) ** 2
        )

    def _check_convergence(
        self, data: Dataset, expected: Metrics, actual: Metrics, max_gain: float
    ) -> None:
        if actual["gain_left"] > max_gain + self._compute_cost_tolerance(data):
            raise Mismatch(
                "the cost that one more update would save",
                f"at most {max_gain:.4g}",
                f"{actual['gain_left']:.4g}; it stopped early, or left points out",
            )
        if actual["cost"] > MAX_COST_RATIO * expected["cost"] + self._compute_cost_tolerance(data):
            raise Mismatch(
                "cost", f"at most {MAX_COST_RATIO * expected['cost']:.6g}", actual["cost"]
            )


class KMeans(_CentroidClusterer[KMeansParams]):
    """Lloyd's algorithm for weighted k-means."""

    name = "kmeans"
    protocol = protocols.CentroidModel
    params = KMeansParams

    def _compute_max_remaining_gain(self, trial: Trial[Dataset, KMeansParams]) -> float:
        """Return the maximum cost that an update can save after `tol` has stopped a run."""
        return compute_shift_threshold(trial.params, trial.inputs.points) * float(
            trial.inputs.point_weights.sum()
        )

    def assess(self, trial: Trial[Dataset, KMeansParams], output: Output) -> Metrics:
        """Also reject the centres of an earlier update or of fewer points, whatever the method."""
        metrics, data = super().assess(trial, output), trial.inputs
        replay, best = data.compute_cached(_replay_batch, trial.params)
        if metrics["gain_left"] > self._compute_cost_tolerance(data):
            steps = next(run for run in replay.runs if run[-1].centers is best.centers)
            centers = output["centers"][match_centers(best.centers, output["centers"])]
            distances = [np.linalg.norm(step.centers - centers) for step in steps]
            if min(distances) < distances[-1] / 2:
                raise Mismatch(
                    "centers",
                    f"those after {best.updates} updates",
                    f"those after {np.argmin(distances)}; it stopped early",
                )
        if best.updates:
            labels, centers = output["labels"], output["centers"].astype(np.float64)
            if (missing := _find_omitted_points(get_centered_points(data), centers, labels)).size:
                location = f"centers[{labels[missing[0]]}]"
                raise Mismatch(
                    location, "its cluster's mean", f"one that leaves out point {missing[0]}"
                )
        return {**metrics, "updates_needed": best.updates}

    def excuse(
        self, trial: Trial[Dataset, KMeansParams], expected: Output, actual: Output
    ) -> str | None:
        data = trial.inputs
        if divergence := data.compute_cached(_replay_batch, trial.params)[0].divergence:
            return divergence
        try:
            self._compare_centers(
                data, expected, actual, compute_center_tolerance(data, use_float32=True)
            )
        except Mismatch:
            return None
        return "the centres agree to single precision"

    def check_floor(
        self, trial: Trial[Dataset, KMeansParams], expected: Metrics, actual: Metrics
    ) -> None:
        """Require a run that diverged from the replay to have converged about as far."""
        runs, updates = (
            trial.inputs.compute_cached(_replay_batch, trial.params)[0].runs,
            trial.params.max_iter,
        )
        # Another run may converge more slowly, so allow the gains of the replay's last third.
        late_gains = [step.gain for run in runs for step in run[2 * updates // 3 :]]
        max_gain = max(2 * max(late_gains, default=0), self._compute_max_remaining_gain(trial))
        self._check_convergence(trial.inputs, expected, actual, max_gain)


class StreamKMeans(_CentroidClusterer[StreamParams]):
    """ALGSTR: k-means on each chunk, and then on the chunks' weighted centres."""

    name = "stream_kmeans"
    protocol = protocols.CentroidModel
    params = StreamParams

    def assess(self, trial: Trial[Dataset, StreamParams], output: Output) -> Metrics:
        metrics, params = super().assess(trial, output), trial.params
        batch = trial.inputs.compute_cached(
            _replay_batch, params.get_kmeans_params(params.restarts)
        )[1].cost
        return {**metrics, "cost_over_batch": metrics["cost"] / batch if batch else np.nan}

    def excuse(
        self, trial: Trial[Dataset, StreamParams], expected: Output, actual: Output
    ) -> str | None:
        return trial.inputs.compute_cached(_replay_stream, trial.params).divergence

    def check_floor(
        self, trial: Trial[Dataset, StreamParams], expected: Metrics, actual: Metrics
    ) -> None:
        # These centres are means of summaries, so they never converge fully on the points.
        max_gain = max(3 * expected["gain_left"], 0.02 * expected["cost"])
        self._check_convergence(trial.inputs, expected, actual, max_gain)
