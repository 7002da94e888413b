"""The phases and validation of the three search algorithms."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Mismatch,
    Output,
    Phase,
    Quality,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.ann_index import protocols
from algorace_problems.ann_index.charts import SHOWN_NEIGHBOURS, make_neighbour_chart
from algorace_problems.ann_index.data import GENERATORS
from algorace_problems.ann_index.dataset import Distances, Workload, find_zero_vectors
from algorace_problems.ann_index.families import draw_family
from algorace_problems.ann_index.files import READERS
from algorace_problems.ann_index.params import ExactParams, GraphParams, IndexParams, LshParams
from algorace_problems.ann_index.validation import MAX_MAGNITUDE, as_sets, check_k, check_rows
from algorace_problems.matrices import describe_invalid_value

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

AnyTrial = Trial[Workload, Any]

TIE_FACTOR = 1 + 1e-9
RECALL = Quality("recall", True, absolute_margin=0.01, levels=(0.9, 0.95, 0.99), items="queries")


def _build_index(index: Any, trial: AnyTrial) -> None:
    index.build(trial.inputs.points)


def _query_index(index: Any, trial: AnyTrial) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    queries, params = trial.inputs.queries, trial.params
    options = {"effort": params.effort} if isinstance(params, GraphParams) else {}
    count, batch = queries.shape[0], trial.inputs.batch
    batches = (
        (queries[start : start + batch] for start in range(0, count, batch)) if batch else [queries]
    )
    results = (index.query(query_batch, params.k, **options) for query_batch in batches)
    return [(concrete_array(ids), concrete_array(distances)) for ids, distances in results]


def _compute_recall(actual: Distances, true_distances: Distances) -> float:
    """Return the fraction of points that are no farther than the true k-th, so ties count."""
    return float((actual <= true_distances[:, -1:] * TIE_FACTOR).mean())


def _compute_published_recall(returned: Distances, published: Distances) -> float:
    """Return the fraction of published neighbours that were returned. Rows are sorted.

    A returned point at the same distance is a tie, and substitutes for one published neighbour.
    """
    match_count = 0
    for actual, expected in zip(returned, published, strict=True):
        expected = expected[np.isfinite(expected)]
        lower, upper = expected / TIE_FACTOR, expected * TIE_FACTOR
        tie_counts = actual.searchsorted(upper, "right") - actual.searchsorted(lower)
        ranks_in_tie = np.arange(len(expected)) - expected.searchsorted(lower)
        match_count += int((ranks_in_tie < tie_counts).sum())
    published_count = np.isfinite(published).sum()
    return float(match_count / published_count) if published_count else np.nan


def _compute_distance_ratio(actual: Distances, true_distances: Distances) -> float:
    """Return the mean of (sum of returned distances) / (sum of true ones), where it is finite."""
    sums, true_sums = actual.sum(axis=1), true_distances.sum(axis=1)
    ratios = np.divide(sums, true_sums, out=np.where(sums > 0, np.inf, 1.0), where=true_sums > 0)
    is_defined = np.isfinite(ratios)
    return float(ratios[is_defined].mean()) if is_defined.any() else np.nan


def _expect_close(
    location: str, expected: Distances, actual: Distances, tolerance: Distances
) -> None:
    with np.errstate(invalid="ignore"):
        expect_all(
            location,
            (actual == expected) | (np.abs(actual - expected) <= tolerance),
            expected,
            actual,
        )


class Search[ParamsT: IndexParams](Algorithm[Workload, ParamsT]):
    phases = (
        Phase("build", _build_index, changes=True),
        Phase("query", _query_index, changes=False),
    )
    generators = GENERATORS
    readers = READERS

    def admit(self, trial: Trial[Workload, ParamsT]) -> None:
        workload, metric = trial.inputs, trial.params.metric
        if workload.file_metric not in (None, metric):
            raise InputError(
                f"`params.metric` is {metric}, but the file's metric is {workload.file_metric}; "
                f"set `params.metric: {workload.file_metric}`, or `data.ignore_file_metric: true`"
            )
        check_k(trial.params.k, workload.points.shape[0])
        for name, rows in (("points", workload.points), ("queries", workload.queries)):
            if metric == "jaccard":
                as_sets(rows, name)
                continue
            if not isinstance(rows, np.ndarray):
                raise InputError("these data are sets, which require `lsh` with `metric: jaccard`")
            if metric == "cosine" and (is_zero := find_zero_vectors(rows)).any():
                raise InputError(
                    f"{name}[{is_zero.argmax()}] is a zero vector, which has no cosine distance; "
                    "for a file, set `data.zero_vectors: drop`"
                )
            check_rows(rows, name, metric)
            if description := describe_invalid_value(rows, MAX_MAGNITUDE):
                raise InputError(f"{name}: {description}")

    def output(
        self, instance: Any, results: Mapping[str, Any], trial: Trial[Workload, ParamsT]
    ) -> Output:
        ids, distances = zip(*results["query"], strict=True)
        return {"ids": np.vstack(ids), "distances": np.vstack(distances)}

    def perturb(self, inputs: Workload, rng: np.random.Generator, workspace: Workspace) -> Workload:
        return inputs.rotate_rows(rng)

    def _validate_distances(self, trial: Trial[Workload, ParamsT], output: Output) -> Distances:
        """Check the reported distances of the returned ids, and return the true ones, sorted."""
        workload, params = trial.inputs, trial.params
        shape, count = (workload.queries.shape[0], params.k), workload.points.shape[0]
        ids = as_numbers("ids", output["ids"], shape)
        reported = as_numbers("distances", output["distances"], shape)
        if ids.dtype.kind not in "iu":
            raise Mismatch("ids", "integers", ids.dtype)
        min_id = 0 if params.always_answers else -1
        expect_all("ids", (ids >= min_id) & (ids < count), count - 1, ids, f"from {min_id} to")
        ordered = np.sort(ids)
        duplicates = np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0))
        if len(duplicates):
            query, position = duplicates[0]
            raise Mismatch(f"ids[{query}]", "distinct ids", f"{ordered[query, position]} twice")
        oracle = workload.get_oracle(params.metric)
        actual = oracle.compute_distances(ids.astype(np.int64))
        _expect_close("distances", actual, reported, oracle.compute_tolerance(actual))
        running_max = np.maximum.accumulate(reported, axis=1)
        expect_all(
            "distances",
            reported >= running_max,
            running_max,
            reported,
            "nearest first, so at least",
        )
        return np.sort(actual)

    def _compute_metrics(
        self, trial: Trial[Workload, ParamsT], actual: Distances
    ) -> dict[str, float]:
        workload, params = trial.inputs, trial.params
        oracle = workload.get_oracle(params.metric)
        true_distances = oracle.find_nearest(params.k)[1]
        metrics = {
            "recall": _compute_recall(actual, true_distances),
            "distance_ratio": _compute_distance_ratio(actual, true_distances),
            "queries": len(actual),
        }
        if workload.published is not None and workload.published.shape[1] >= params.k:
            published = np.sort(oracle.compute_distances(workload.published[:, : params.k]))
            metrics["published_recall"] = _compute_published_recall(actual, published)
        return metrics

    def assess(self, trial: Trial[Workload, ParamsT], output: Output) -> Metrics:
        return self._compute_metrics(trial, self._validate_distances(trial, output))

    def compare(
        self, trial: Trial[Workload, ParamsT], expected_output: Output, actual_output: Output
    ) -> float:
        """Compare distances and not ids, since tied points are equally correct."""
        expected = expected_output["distances"].astype(np.float64)
        actual = as_numbers("distances", actual_output["distances"], expected.shape)
        # Both outputs may have a rounding error.
        _expect_close(
            "distances",
            expected,
            actual,
            2 * trial.inputs.get_oracle(trial.params.metric).compute_tolerance(expected),
        )
        differs = expected != actual
        if not differs.any():
            return 0.0
        scale = np.maximum(expected, actual)[np.isfinite(expected)].max()
        return float(np.abs(expected[differs] - actual[differs]).max() / scale)

    def check_floor(
        self, trial: Trial[Workload, ParamsT], expected: Metrics, actual: Metrics
    ) -> None:
        """Require half the reference's recall, minus the sampling error of few queries."""
        min_recall = expected["recall"] / 2 - 0.5 / actual["queries"] ** 0.5
        if actual["recall"] < min_recall:
            raise Mismatch("recall", f"at least {min_recall:.3f}", f"{actual['recall']:.3f}")

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.ann_index.examples import generate_searches

        return generate_searches(self.params, like)

    def charts(self, trial: Trial[Workload, ParamsT], outputs: Mapping[str, Output]) -> list[Chart]:
        if trial.inputs.patch_side is None or trial.params.k < SHOWN_NEIGHBOURS:
            return []
        ids = {label: output["ids"][0] for label, output in outputs.items()}
        return [make_neighbour_chart(trial.inputs, trial.params, ids)]


class Exact(Search[ExactParams]):
    """Finds each query's k nearest points by linear search."""

    name = "exact"
    protocol = protocols.Index
    params = ExactParams

    def assess(self, trial: Trial[Workload, ExactParams], output: Output) -> Metrics:
        actual, oracle = (
            self._validate_distances(trial, output),
            trial.inputs.get_oracle(trial.params.metric),
        )
        true_distances = oracle.find_nearest(trial.params.k)[1]
        expect_all(
            "true distances",
            actual <= true_distances + oracle.compute_tolerance(true_distances),
            true_distances,
            actual,
        )
        return self._compute_metrics(trial, actual)


class Lsh(Search[LshParams]):
    """Ranks only the points that share a locality-sensitive hash with the query."""

    name = "lsh"
    protocol = protocols.Index
    params = LshParams
    quality = RECALL

    def admit(self, trial: Trial[Workload, LshParams]) -> None:
        super().admit(trial)
        draw_family(trial.params, trial.inputs.points)

    def _compute_metrics(
        self, trial: Trial[Workload, LshParams], actual: Distances
    ) -> dict[str, float]:
        metrics, params = super()._compute_metrics(trial, actual), trial.params
        if not params.always_answers:
            metrics["answered"] = float(np.isfinite(actual).mean())
        if params.c and params.radius:
            family = draw_family(params, trial.inputs.points)
            has_near_point = (
                trial.inputs.get_oracle(params.metric).find_nearest(1)[1][:, 0] <= params.radius
            )
            is_success = actual[has_near_point, 0] <= params.c * params.radius
            metrics["success"] = float(is_success.mean()) if len(is_success) else np.nan
            metrics |= {"tables": family.tables, "bits": family.bits}
        return metrics


class Graph(Search[GraphParams]):
    """Searches a layered graph of near neighbours greedily, as HNSW does."""

    name = "graph"
    protocol = protocols.GraphIndex
    params = GraphParams
    quality = RECALL

    def excuse(self, trial: Trial[Workload, GraphParams], expected: Output, actual: Output) -> str:
        return "ties and rounding change a graph's edges, so graphs are compared by recall"
