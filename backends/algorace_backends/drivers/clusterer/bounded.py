"""Nearest centers for many centers and dimensions: int16 products, pruned by bounds on groups.

A vector, less the origin, is quantized to int16 with a scale of its own. Its relative error, e, is
measured. The score |c|^2 - 2 x.c then has an error of at most 2 (e_x + e_c + e_x e_c) |x| |c|, and
with D for their distance, |x| |c| <= |x|^2 + |x| D <= 1.21 (|x|^2 + D^2). `relative_error` times
(|x|^2 + D^2) covers two such errors. Centers that score within it of the best are measured in
float64, so the labels are exact.

Each point keeps a lower bound on its distance to each group of centers, as in Yinyang k-means
(Ding and others, 2015), and skips the groups that cannot hold a nearer center.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.arrays import aligned_zeros, as_read_only, round_up
from algorace_backends.drivers.clusterer import screening
from algorace_backends.drivers.clusterer.screening import Floats32, Scan, ScreeningAssigner
from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.validation import Floats, Labels

GROUP = 32
"""Centers that share a panel and a bound."""
CODE_ALIGNMENT = 32
"""A row of codes is padded with zeros to a multiple of this: the widest vector of int16."""
CODE_NORM = 46_000
"""The norm of a code. With rounding errors, the product of two is below 2**31."""
MAX_CODE = 32_767
"""The norm of a code that would otherwise have a value outside int16."""
MIN_SCALE = 1e-100
MIN_DIMENSIONS, MAX_DIMENSIONS = 24, 2**14
BOUNDS_COST = 2500
"""The time that a point's bounds take, in float32 multiply-adds."""
INT16_COST = 0.55
FLOAT32_ROUNDING = 64 * 2.0**-24
"""Covers the float32 operations that turn two products into scores."""


class Codes(NamedTuple):
    """Row i, less the origin, is approximately `scales[i] * values[i]`."""

    values: NDArray[np.int16]
    scales: Floats32
    norms: Floats32
    """Squared, and of the unquantized rows."""


class Groups(NamedTuple):
    """The centers in group order. A *slot* is an index in that order."""

    codes: Codes
    """A padding slot has an infinite norm."""
    panels: NDArray[np.int32]
    """`codes.values` as pairs, by group, pair of dimensions and lane."""
    drifts: Floats32
    """The farthest that a center of each group has moved since the last scan."""
    labels: Labels
    """The center in each slot."""
    slots: Labels
    """The slot of each center."""


class Kernels(Protocol):
    def quantize(self, rows: NDArray[Any], origin: Floats, codes: Codes, /) -> float:
        """Write the codes of `rows`, and return the largest relative error."""

    def scan_groups(
        self,
        points: NDArray[Any],
        centers: Floats,
        codes: Codes,
        groups: Groups,
        relative_error: float,
        bounds: Floats32,
        found: Labels,
        /,
    ) -> None:
        """Update `found` to each point's nearest center, the first of equals.

        `bounds` has, for each point and group, a distance within which lies no center other than
        that in `found`. It is updated too.
        """


def order_by_similarity(centers: Floats, labels: Labels) -> Labels:
    """Order `labels` by recursive bisection, so that the centers of a group are near each other."""
    if len(labels) <= GROUP:
        return labels
    rows = centers[labels]
    rows -= rows.mean(axis=0)
    axis = rows[np.vecdot(rows, rows).argmax()]
    # Power iteration toward the principal axis. A matrix product would wake BLAS's threads.
    for _ in range(2):
        axis = np.einsum("i,ij->j", np.vecdot(rows, axis), rows)
    ordered = labels[np.vecdot(rows, axis).argsort(kind="stable")]
    halves = np.split(ordered, [round_up(len(labels) // 2, GROUP)])
    return np.concatenate([order_by_similarity(centers, half) for half in halves])


class _Points(NamedTuple):
    codes: Codes
    max_error: float
    bounds: Floats32


class BoundedScan:
    """A `Scan`."""

    def __init__(self, kernels: Kernels, origin: Floats, k: int) -> None:
        self._kernels, self._origin, self._k = kernels, origin, k
        self._group_count = round_up(k, GROUP) // GROUP

    def _allocate_codes(self, count: int) -> Codes:
        values = aligned_zeros((count, round_up(len(self._origin), CODE_ALIGNMENT)), np.int16)
        return Codes(values, np.zeros(count, np.float32), np.full(count, np.inf, np.float32))

    def pack(self, points: NDArray[Any]) -> _Points:
        codes = self._allocate_codes(len(points))
        max_error = self._kernels.quantize(points, self._origin, codes)
        return _Points(codes, max_error, np.empty((len(points), self._group_count), np.float32))

    def reset(self, centers: Floats, packed: list[_Points]) -> None:
        self._labels = order_by_similarity(centers, np.arange(self._k, dtype=np.int32))
        self._slots, self._previous = self._labels.argsort().astype(np.int32), centers
        for part in packed:
            part.bounds.fill(0)

    def prepare(self, centers: Floats) -> Callable[[NDArray[Any], _Points, Labels], None]:
        codes = self._allocate_codes(GROUP * self._group_count)
        rows = as_read_only(centers[self._labels])
        center_error = self._kernels.quantize(rows, self._origin, codes)
        pair_count = (len(self._origin) + 1) // 2
        pairs = codes.values.view(np.int32)[:, :pair_count].reshape(-1, GROUP, pair_count)
        panels = aligned_zeros((self._group_count, pair_count, GROUP), np.int32)
        panels[...] = pairs.transpose(0, 2, 1)
        moves, offsets = np.zeros(len(codes.scales)), centers - self._previous
        moves[self._slots] = np.sqrt(np.vecdot(offsets, offsets))
        drifts = (moves.reshape(-1, GROUP).max(axis=1) * (1 + 1e-6)).astype(np.float32)
        groups, self._previous = Groups(codes, panels, drifts, self._labels, self._slots), centers

        def scan(points: NDArray[Any], packed: _Points, found: Labels) -> None:
            # 4 * 1.21, with a margin for the terms of second order.
            relative_error = 5.2 * (packed.max_error + center_error) + FLOAT32_ROUNDING
            self._kernels.scan_groups(
                points, centers, packed.codes, groups, relative_error, packed.bounds, found
            )

        return scan


def should_use_bounds(k: int, dimensions: int) -> bool:
    # The limit on k keeps the bounds within twice the size of the points in float32.
    if not MIN_DIMENSIONS <= dimensions <= MAX_DIMENSIONS or k > 2 * GROUP * dimensions:
        return False
    return INT16_COST * round_up(k, GROUP) * dimensions + BOUNDS_COST < k * dimensions


def create_assigner(
    kernels: screening.Kernels,
    bounded_kernels: Kernels,
    points: NDArray[Any],
    weights: Floats,
    params: KMeansParams,
) -> ScreeningAssigner:
    """The compiled backends' `make_assigner`, given their kernels."""
    sample = np.sort(points[:: max(1, len(points) // 64)], axis=0)
    origin = sample[len(sample) // 2].astype(np.float64)
    scan: Scan[Any] = (
        BoundedScan(bounded_kernels, origin, params.k)
        if should_use_bounds(params.k, len(origin))
        else screening.DenseScan(kernels, origin, params.k)
    )
    return ScreeningAssigner(kernels, scan, origin, points, weights, params)
