"""How the compiled backends find nearest centres: fast in single precision, and still exactly.

A point x and a centre c, both less a central origin, get the score |c|^2 - 2 x.c in float32. With
D for their distance, |c|^2 <= 2|x|^2 + 2D^2, so the score is within (d + 4) 2^-24 (5|x|^2 + 4D^2)
of the exact one. `relative_error` times (|x|^2 + D^2) covers two such errors. A point whose
runner-up is that close is left undecided, and measured in double precision.
"""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.arrays import aligned_empty, aligned_zeros, as_read_only, round_up
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.validation import Floats, Labels

Floats32 = NDArray[np.float32]

BLOCK = 32
"""Points that `scan` holds side by side."""
PANEL = 4
"""Centres that `scan` holds side by side."""
UNDECIDED = -1
UNDERFLOW = 1e-30
MIN_TIGHT_BOUND_DIMENSIONS = 80
GRAIN_PRODUCTS = 30_000_000
GRAIN_VALUES = 3_000_000
CANCELLATION = 1e-4
"""When heavy or distant points leave a sum, their rounding can exceed what remains. So it is taken
again once its mass or norm sum falls to this fraction of its peak."""


class Kernels(Protocol):
    def pack(self, points: Any, origin: Floats, packed: Floats32, norms: Floats32, /) -> None:
        """Write points less the origin, as (block, dimension, lane), and their squared norms."""

    def pack_centers(
        self, centers: Floats, origin: Floats, panels: Floats32, squares: Floats32, /
    ) -> None:
        """Write each centre less the origin, c: as -2c in a panel, and as |c|^2."""

    def scan(
        self,
        packed: Floats32,
        norms: Floats32,
        panels: Floats32,
        squares: Floats32,
        relative_error: float,
        found: Labels,
        /,
    ) -> None:
        """Score every centre. `panels` is (panel, dimension, lane), and padding squares are inf."""

    def resolve_labels(
        self,
        points: Any,
        weights: Floats,
        origin: Floats,
        centers: Floats,
        found: Labels,
        labels: Labels,
        sums: Floats,
        /,
    ) -> None:
        """Decide the undecided, and move each point whose label changes between the sums.

        A cluster's row has its weighted sum, its mass, and the weighted sum of its norms.
        """

    def compute_means(
        self, sums: Floats, origin: Floats, centers: Floats, peaks: Floats, means: Floats, /
    ) -> bool:
        """Write the means and update `peaks`. Return whether the sums are still accurate."""

    def update_min_distances(
        self, points: Any, centers: Floats, labels: Labels, distances: Floats, /
    ) -> None:
        """Lower each distance to the squared one between the point and its label's centre."""


class Scan[PackedT](Protocol):
    """One method of finding nearest centers. `PackedT` is its form of one thread's points."""

    def pack(self, points: NDArray[Any], /) -> PackedT: ...

    def reset(self, centers: Floats, packed: list[PackedT], /) -> None:
        """Begin a run from `centers`."""

    def prepare(self, centers: Floats, /) -> Callable[[NDArray[Any], PackedT, Labels], None]:
        """Return a function of points that updates their labels, or sets them to `UNDECIDED`."""


class _Blocks(NamedTuple):
    values: Floats32
    norms: Floats32
    min_norm: float


class DenseScan:
    """A `Scan` that scores every center in float32."""

    def __init__(self, kernels: Kernels, origin: Floats, k: int) -> None:
        self._kernels, self._origin, self._k = kernels, origin, k
        capacity = round_up(k, PANEL)
        self._panels = aligned_zeros((capacity // PANEL, len(origin), PANEL), np.float32)
        self._squares = np.full(capacity, np.inf, np.float32)

    def pack(self, points: NDArray[Any]) -> _Blocks:
        capacity, dimensions = round_up(len(points), BLOCK), len(self._origin)
        values = aligned_empty((capacity // BLOCK, dimensions, BLOCK), np.float32)
        values[-1], norms = 0, np.zeros(capacity, np.float32)
        self._kernels.pack(points, self._origin, values, norms)
        is_wide = dimensions >= MIN_TIGHT_BOUND_DIMENSIONS
        return _Blocks(values, norms, float(norms[: len(points)].min()) if is_wide else 0)

    def reset(self, centers: Floats, packed: list[_Blocks]) -> None:
        """This scan keeps no state between updates."""

    def _compute_relative_error(self, min_norm: float) -> float:
        factor = 11.0
        if min_norm > UNDERFLOW:
            # In many dimensions, means lie much nearer to the origin than any point does, and
            # then |c|^2 + 2|x||c| is a small fraction of |x|^2.
            ratio = math.sqrt(float(self._squares[: self._k].max()) / min_norm)
            factor = min(factor, 2.2 * ratio * (ratio + 2))
        return factor * (len(self._origin) + 4) * 2.0**-24

    def prepare(self, centers: Floats) -> Callable[[NDArray[Any], _Blocks, Labels], None]:
        self._kernels.pack_centers(centers, self._origin, self._panels, self._squares)
        return self._scan

    def _scan(self, _points: NDArray[Any], packed: _Blocks, found: Labels) -> None:
        relative_error = self._compute_relative_error(packed.min_norm)
        self._kernels.scan(
            packed.values, packed.norms, self._panels, self._squares, relative_error, found
        )


class _Partition(NamedTuple):
    """One thread's points."""

    points: NDArray[Any]
    weights: Floats
    labels: Labels
    packed: Any
    found: Labels
    sums: Floats


class ScreeningAssigner:
    """An `Assigner` over compiled kernels."""

    def __init__(
        self,
        kernels: Kernels,
        scan: Scan[Any],
        origin: Floats,
        points: NDArray[Any],
        weights: Floats,
        params: KMeansParams,
    ) -> None:
        self._kernels, self._scan, self._origin = kernels, scan, origin
        self._k, self._threads = params.k, params.threads
        self._points, self._weights = as_read_only(points), as_read_only(weights)
        self._labels = np.empty(len(points), np.int32)
        grain = GRAIN_PRODUCTS // ((params.k + 16) * (len(origin) + 8))
        ranges = split_range(len(points), params.threads, grain)
        self._partitions = run_parallel(self._make_partition, ranges)
        self._needs_reset = True

    def _make_partition(self, rows: slice) -> _Partition:
        points = self._points[rows]
        return _Partition(
            points,
            self._weights[rows],
            self._labels[rows],
            self._scan.pack(points),
            np.empty(round_up(len(points), BLOCK), np.int32),
            np.empty((self._k, len(self._origin) + 2)),
        )

    def _reset(self, centers: Floats) -> None:
        self._labels.fill(UNDECIDED)
        self._peaks, self._needs_reset = np.zeros((self._k, 2)), False
        self._scan.reset(centers, [partition.packed for partition in self._partitions])
        for partition in self._partitions:
            partition.found.fill(UNDECIDED)
            partition.sums.fill(0)

    def _update_min_distances(self, distances: Floats, centers: Floats, labels: Labels) -> None:
        def run_chunk(rows: slice) -> None:
            self._kernels.update_min_distances(
                self._points[rows], centers, labels[rows], distances[rows]
            )

        grain = GRAIN_VALUES // (len(self._origin) + 8)
        run_parallel(run_chunk, split_range(len(labels), self._threads, grain))

    @cached_property
    def _zero_labels(self) -> Labels:
        return np.zeros(len(self._labels), np.int32)

    def update_min_distances(self, distances: Floats, center: Floats) -> None:
        self._update_min_distances(distances, center[None], self._zero_labels)

    def _compute_sums(self, centers: Floats) -> Floats:
        scan = self._scan.prepare(centers)

        def run_chunk(partition: _Partition) -> Floats:
            points, weights, labels, packed, found, sums = partition
            scan(points, packed, found)
            self._kernels.resolve_labels(
                points, weights, self._origin, centers, found, labels, sums
            )
            return sums

        return reduce(np.add, run_parallel(run_chunk, self._partitions))

    def assign(self, centers: Floats) -> Floats:
        if self._needs_reset:
            self._reset(centers)
        means = np.empty(centers.shape)
        # After a reset the peaks are zero, so this repeats at most once.
        while not self._kernels.compute_means(
            self._compute_sums(centers), self._origin, centers, self._peaks, means
        ):
            self._reset(centers)
        return means

    def finish_run(self, centers: Floats) -> tuple[Labels, float]:
        labels, distances = self._labels.copy(), np.full(len(self._labels), np.inf)
        self._update_min_distances(distances, centers, labels)
        self._needs_reset = True
        distances *= self._weights
        return labels, float(distances.sum())
