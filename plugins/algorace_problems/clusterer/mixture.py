"""Validation of Gaussian mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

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
from algorace_problems.clusterer.em import (
    MIN_MIXING_WEIGHT,
    Densities,
    Expectation,
    Mixture,
    compute_densities,
    initialize_mixture,
    run_em,
    run_em_step,
)
from algorace_problems.clusterer.params import MixtureParams
from algorace_problems.clusterer.partitions import match_centers, validate_labels
from algorace_problems.clusterer.replay import FLOAT32_EPSILON, FLOAT64_EPSILON, Replay
from algorace_problems.clusterer.validation import Floats, check_covariances

BATCH_SIZE = 4096
MAX_LIKELIHOOD_DEFICIT = 0.5
"""The maximum deficit in another optimum's log-likelihood, for each point and dimension."""


def _iterate_log_terms(data: Dataset, terms: Densities) -> Iterator[tuple[slice, Floats]]:
    """Yield each batch of points with its log densities, a row for each component."""
    for start in range(0, len(data), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        points = get_centered_points(data).points[batch]
        whitened = ((points - m) @ w.T for m, w in zip(terms.means, terms.whiteners, strict=True))
        squares = np.array([np.einsum("ij,ij->i", rows, rows) for rows in whitened])
        yield batch, terms.constants[:, None] - squares / 2


def _run_e_step(data: Dataset, terms: Densities, pivots: Floats) -> Expectation:
    size = data.points.shape[1] + 1
    likelihood, labels = 0.0, np.empty(len(data), np.int32)
    moments = np.zeros((len(pivots), size, size))
    for batch, logs in _iterate_log_terms(data, terms):
        labels[batch], max_logs = logs.argmax(axis=0), logs.max(axis=0)
        responsibilities = np.exp(np.maximum(logs - max_logs, -200))
        totals, z = responsibilities.sum(axis=0), np.ones((len(max_logs), size))
        likelihood += float(data.point_weights[batch] @ (max_logs + np.log(totals)))
        responsibilities *= data.point_weights[batch] / totals
        for component, pivot in enumerate(pivots):
            z[:, 1:] = data.points[batch] - pivot
            moments[component] += (z.T * responsibilities[component]) @ z
    return Expectation(likelihood, labels, moments)


@dataclass(frozen=True)
class _History:
    likelihoods: list[float]
    """The mean log-likelihood before any update, and after each."""
    divergence: str | None


def _replay_em(data: Dataset, params: MixtureParams) -> _History:
    replay, total_weight = Replay(FLOAT32_EPSILON), float(data.point_weights.sum())
    start = initialize_mixture(replay.make_assigner, data.points, data.point_weights, params)
    passes: list[tuple[Densities, float]] = []

    def run_e_step(terms: Densities, pivots: Floats) -> Expectation:
        expectation = _run_e_step(data, terms, pivots)
        if not passes or passes[-1][0] is not terms:
            passes.append((terms, expectation.log_likelihood / total_weight))
        return expectation

    fitted, divergence = run_em(run_e_step, start, total_weight, params).mixture, None
    if params.init == "kmeans" and replay.divergence:
        divergence = f"in the k-means that it starts from, {replay.divergence}"
    elif fitted.mixing.min() <= MIN_MIXING_WEIGHT:
        divergence = "a component has zero weight"
    elif np.linalg.cond(fitted.covariances).max() > 1e8:
        divergence = "a covariance is so ill-conditioned that rounding determines its density"
    return _History([likelihood for _, likelihood in passes], divergence)


def _get_relative_tolerance(data: Dataset) -> float:
    """Return the tolerance of a component's parameters, relative to its standard deviation."""
    return 1e-4 if data.points.dtype == np.float32 else 1e-6


def _validate_mixture(output: Output, k: int, dimensions: int) -> Mixture:
    mixture = Mixture(
        get_finite_array(output, "centers", (k, dimensions)),
        get_finite_array(output, "covariances", (k, dimensions, dimensions)),
        get_finite_array(output, "mixing", (k,)),
    )
    expect_all("mixing", mixture.mixing >= 0, 0, mixture.mixing, "at least")
    expect_close("the sum of mixing", 1, mixture.mixing.sum(), 1, 1e-5)
    sizes = np.abs(mixture.covariances).max(axis=(1, 2), keepdims=True)
    expect_close("covariances", mixture.covariances.mT, mixture.covariances, sizes, 1e-5 * sizes)
    return mixture


class GaussianMixture(Clusterer[MixtureParams]):
    """EM for a mixture of Gaussians with full covariances."""

    name = "gmm"
    protocol = protocols.MixtureModel
    params = MixtureParams
    output_names = ("labels", "centers", "cost", "covariances", "mixing")
    quality = Quality("log_likelihood", higher_is_better=True, absolute_margin=0.02)

    def admit(self, trial: Trial[Dataset, MixtureParams]) -> None:
        super().admit(trial)
        check_covariances(trial.params.k, trial.inputs.points.shape[1])

    def assess(self, trial: Trial[Dataset, MixtureParams], output: Output) -> Metrics:
        data, params = trial.inputs, trial.params
        mixture = _validate_mixture(output, params.k, data.points.shape[1])
        labels, total_weight = (
            validate_labels(output["labels"], len(data), params.k),
            data.point_weights.sum(),
        )
        try:
            terms = compute_densities(mixture)
        except np.linalg.LinAlgError:
            raise Mismatch("covariances", "positive definite", "one that is not") from None
        tolerance = (
            _get_relative_tolerance(data)
            + 16 * FLOAT64_EPSILON * np.linalg.cond(mixture.covariances).max()
        )
        best_labels, is_best = np.empty_like(labels), np.empty(len(data), bool)
        for batch, logs in _iterate_log_terms(data, terms):
            best_labels[batch], max_logs = logs.argmax(axis=0), logs.max(axis=0)
            assigned_logs = logs[labels[batch], np.arange(len(max_logs))]
            is_best[batch] = assigned_logs >= max_logs - tolerance * (1 + np.abs(max_logs))
        expect_all("labels", is_best, best_labels, labels, "the likeliest component,")
        next_mixture, likelihood = run_em_step(partial(_run_e_step, data), mixture, params.ridge)
        cost, scale = get_finite_array(output, "cost", ()), abs(likelihood) + total_weight
        expect_close("cost", -likelihood, cost, scale, tolerance * scale)
        next_likelihood = _run_e_step(
            data, compute_densities(next_mixture), next_mixture.centers[:0]
        ).log_likelihood
        return {
            "cost": -likelihood,
            "log_likelihood": likelihood / total_weight,
            "gain_left": (next_likelihood - likelihood) / total_weight,
            "updates_needed": len(data.compute_cached(_replay_em, params).likelihoods) - 1,
            **compute_label_metrics(data, labels),
        }

    def compare(
        self, trial: Trial[Dataset, MixtureParams], expected: Output, actual: Output
    ) -> float:
        """Compare parameters only. The labels follow from them, which `assess` checks."""
        expected_mixture, actual_mixture = (
            _validate_mixture(o, *expected["centers"].shape) for o in (expected, actual)
        )
        order = match_centers(expected_mixture.centers, actual_mixture.centers)
        deviations = np.sqrt(expected_mixture.covariances.diagonal(axis1=1, axis2=2))
        # Far from the origin, a mean's rounding error is significant beside the deviation.
        tolerance = (
            _get_relative_tolerance(trial.inputs)
            + get_centered_points(trial.inputs).resolution / deviations.min()
        )
        scales = deviations, deviations[:, :, None] * deviations[:, None, :], np.float64(1)
        return max(
            expect_close(name, expected_values, actual_values[order], scale, tolerance * scale)
            for name, expected_values, actual_values, scale in zip(
                Mixture._fields, expected_mixture, actual_mixture, scales, strict=True
            )
        )

    def excuse(
        self, trial: Trial[Dataset, MixtureParams], expected: Output, actual: Output
    ) -> str | None:
        return trial.inputs.compute_cached(_replay_em, trial.params).divergence

    def check_floor(
        self, trial: Trial[Dataset, MixtureParams], expected: Metrics, actual: Metrics
    ) -> None:
        """Require a run that diverged from the replay to have converged about as far."""
        data, params = trial.inputs, trial.params
        likelihoods = np.array(data.compute_cached(_replay_em, params).likelihoods)
        matches = np.flatnonzero(
            np.abs(likelihoods - actual["log_likelihood"]) < _get_relative_tolerance(data)
        )
        if matches.size and actual["log_likelihood"] < likelihoods[
            -1
        ] - 2 * _get_relative_tolerance(data):
            raise Mismatch(
                "the mixture", f"that after {len(likelihoods) - 1} updates", f"after {matches[0]}"
            )
        late_gain = np.diff(likelihoods)[2 * params.max_iter // 3 :].max(initial=0)
        max_gain = 2 * max(late_gain, expected["gain_left"], params.tol) + _get_relative_tolerance(
            data
        )
        if actual["gain_left"] > max_gain:
            raise Mismatch(
                "the log-likelihood that one more update would gain",
                f"at most {max_gain:.4g}",
                f"{actual['gain_left']:.4g}; it stopped early, or left points out",
            )
        min_likelihood = expected["log_likelihood"] - MAX_LIKELIHOOD_DEFICIT * data.points.shape[1]
        if actual["log_likelihood"] < min_likelihood:
            raise Mismatch(
                "log_likelihood", f"at least {min_likelihood:.6g}", actual["log_likelihood"]
            )
