"""The outer loop of EM for a Gaussian mixture. A backend supplies the E-step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.lloyd import MakeAssigner, kmeans
from algorace_problems.clusterer.params import MixtureParams
from algorace_problems.clusterer.validation import Floats, Labels, check_covariances, check_shape

RELATIVE_RIDGE = 1e-10
"""Keeps a degenerate component positive definite at a scale where `ridge` is lost in rounding."""
MIN_MIXING_WEIGHT = 1e-12
MAX_PIVOT_DISTANCE = 100.0
MAX_BATCHED_DIMENSIONS = 32


class Mixture(NamedTuple):
    centers: Floats
    covariances: Floats
    mixing: Floats


class Densities(NamedTuple):
    """The log of component c's term at x is constants[c] - |whiteners[c] (x - means[c])|^2 / 2."""

    means: Floats
    whiteners: Floats
    """Lower triangular."""
    constants: Floats


class Expectation(NamedTuple):
    log_likelihood: float
    labels: Labels
    moments: Floats
    """For each component, the lower triangle of the sum of r z z', where z = (1, x - pivot) and r
    is the point's weight times its responsibility."""


EStep = Callable[[Densities, Floats], Expectation]
"""The E-step. Its second argument holds the pivots; if that is empty, it computes no moments."""


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    labels: Labels
    cost: float
    updates: int


def _factorise_covariances(covariances: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return the Cholesky factors and their inverses.

    NumPy inverts a stack in one call, but does eight times the work of a triangular inverse. Large
    matrices use SciPy for both steps, since each library's idle threads spin and stall the other's.
    """
    if covariances.shape[1] <= MAX_BATCHED_DIMENSIONS:
        factors = np.linalg.cholesky(covariances)
        return factors, np.tril(np.linalg.inv(factors))
    from scipy.linalg import cholesky, lapack

    factors = np.array([cholesky(matrix.T, check_finite=False).T for matrix in covariances])
    return factors, np.array([lapack.dtrtri(factor.T)[0].T for factor in factors])


def compute_densities(mixture: Mixture) -> Densities:
    factors, inverses = _factorise_covariances(mixture.covariances)
    log_normalisers = np.log(factors.diagonal(axis1=1, axis2=2) * math.sqrt(2 * math.pi)).sum(
        axis=1
    )
    constants = np.log(np.maximum(mixture.mixing, np.finfo(float).tiny)) - log_normalisers
    return Densities(mixture.centers, inverses, constants)


def initialize_mixture(
    make_assigner: MakeAssigner, points: NDArray[Any], weights: Floats, params: MixtureParams
) -> Mixture:
    check_shape(params, points.shape)
    k, dimensions, variance = params.k, points.shape[1], 1.0
    check_covariances(k, dimensions)
    if isinstance(params.init, str):
        clustering = kmeans(make_assigner, points, weights, params.get_initial_kmeans_params())
        # Clusters much tighter than the identity would all merge in the first update.
        variance = min(1.0, clustering.cost / (weights.sum() * dimensions) + params.ridge)
        centers = clustering.centers
    else:
        centers = np.array(params.init)
    return Mixture(centers, np.tile(variance * np.eye(dimensions), (k, 1, 1)), np.full(k, 1 / k))


def _run_m_step(old: Mixture, pivots: Floats, moments: Floats, ridge: float) -> Mixture:
    """A component with zero weight keeps its mean and covariance."""
    mixing = moments[:, 0, 0] / moments[:, 0, 0].sum()
    is_active = mixing > MIN_MIXING_WEIGHT
    scaled = moments[is_active] / moments[is_active, :1, :1]
    shifts, lower = scaled[:, 1:, 0], scaled[:, 1:, 1:]
    covariance = np.where(np.tri(shifts.shape[1], dtype=bool), lower, lower.mT)
    covariance -= shifts[:, :, None] * shifts[:, None, :]
    variances = np.einsum("cii->ci", covariance)
    variances[:] = np.abs(variances) * (1 + RELATIVE_RIDGE) + ridge
    centers, covariances = old.centers.copy(), old.covariances.copy()
    centers[is_active], covariances[is_active] = pivots[is_active] + shifts, covariance
    return Mixture(centers, covariances, mixing)


def run_em_step(run_e_step: EStep, mixture: Mixture, ridge: float) -> tuple[Mixture, float]:
    """Return the next mixture, and the log-likelihood of `mixture`."""
    terms, pivots = compute_densities(mixture), mixture.centers
    # Moments about a distant pivot lose the variance to cancellation, so recompute them.
    for _ in range(3):
        expectation = run_e_step(terms, pivots)
        new = _run_m_step(mixture, pivots, expectation.moments, ridge)
        variances = new.covariances.diagonal(axis1=1, axis2=2)
        if (np.square(new.centers - pivots) <= MAX_PIVOT_DISTANCE * variances).all():
            break
        pivots = new.centers
    return new, expectation.log_likelihood


def run_em(run_e_step: EStep, mixture: Mixture, total_weight: float, params: MixtureParams) -> Fit:
    previous_likelihood, updates = -math.inf, 0
    while updates < params.max_iter:
        mixture, likelihood = run_em_step(run_e_step, mixture, params.ridge)
        updates += 1
        if abs(likelihood - previous_likelihood) < params.tol * total_weight:
            break
        previous_likelihood = likelihood
    expectation = run_e_step(compute_densities(mixture), mixture.centers[:0])
    return Fit(mixture, expectation.labels, -expectation.log_likelihood, updates)
