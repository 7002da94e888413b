"""A Gaussian mixture with full covariances, fitted by EM."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from algorace_backends.drivers.arrays import as_read_only
from algorace_backends.drivers.clusterer import kmeans
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.clusterer.em import Densities, Expectation, initialize_mixture, run_em
from algorace_problems.clusterer.params import MixtureParams
from algorace_problems.clusterer.validation import Floats, Labels, as_weights

GRAIN_PRODUCTS = 12_000_000


class Kernels(kmeans.Kernels, Protocol):
    def run_e_step(
        self,
        points: Floats,
        weights: Floats,
        means: Floats,
        whiteners: Floats,
        constants: Floats,
        pivots: Floats,
        labels: Labels,
        moments: Floats,
        /,
    ) -> float:
        """Write the labels, add to the moments about each pivot, and return the log-likelihood."""


class GaussianMixture:
    def __init__(self, kernels: Kernels, params: MixtureParams) -> None:
        self._kernels, self.params = kernels, params

    def fit(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        rows = as_read_only(kmeans.as_points(points).astype(np.float64, copy=False))
        masses = as_read_only(as_weights(weights, len(rows)))
        start = initialize_mixture(self._kernels.make_assigner, rows, masses, self.params)
        side, labels = rows.shape[1] + 1, np.empty(len(rows), np.int32)
        grain = GRAIN_PRODUCTS // (self.params.k * (side**2 + 40))
        parts = split_range(len(rows), self.params.threads, grain)

        def run_e_step(terms: Densities, pivots: Floats) -> Expectation:
            moments = np.zeros((len(parts), len(pivots), side, side))

            def run_chunk(number: int) -> float:
                part = parts[number]
                return self._kernels.run_e_step(
                    rows[part], masses[part], *terms, pivots, labels[part], moments[number]
                )

            likelihood = sum(run_parallel(run_chunk, range(len(parts))))
            return Expectation(likelihood, labels, moments.sum(axis=0))

        found = run_em(run_e_step, start, masses.sum(), self.params)
        self.centers, self.covariances, self.mixing = found.mixture
        self.labels, self.cost, self.updates = found.labels, found.cost, found.updates
