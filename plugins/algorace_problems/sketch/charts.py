"""The sketch problem's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Chart
from algorace_problems.sketch.dataset import Stream

MAX_POINTS = 1500


def make_error_chart(stream: Stream, estimates: Mapping[str, NDArray[Any]]) -> Chart:
    """Sample keys evenly in the logarithm of their rank, so that all frequent ones appear."""
    present = np.flatnonzero(stream.counts > 0)
    by_rank = present[np.argsort(-stream.counts[present], kind="stable")]
    ranks = np.geomspace(1, max(1, len(by_rank)), MAX_POINTS).round().astype(int)
    shown = by_rank if len(by_rank) <= MAX_POINTS else by_rank[np.unique(ranks) - 1]
    counts = stream.counts[shown]
    x, y = "frequency (fraction of the stream)", "relative error"
    data: dict[str, list[Any]] = {x: [], y: [], "backend": []}
    for label, estimate in estimates.items():
        errors = np.abs(estimate[shown] - counts) / counts
        inexact = errors > 0
        data[x] += (counts[inexact] / stream.total).tolist()
        data[y] += errors[inexact].tolist()
        data["backend"] += [label] * int(inexact.sum())
    return Chart(
        "Relative error against frequency",
        "scatter",
        data,
        x,
        y,
        hue="backend",
        log_x=True,
        log_y=True,
        note=f"{len(shown):,} of {len(present):,} keys. A log scale hides exact estimates.",
    )


def make_estimate_chart(
    name: str, truth: NDArray[Any], estimates: Mapping[str, NDArray[Any]]
) -> Chart:
    shown = slice(None, None, -(-len(truth) // MAX_POINTS))
    x, y = f"true {name}", "estimate"
    data: dict[str, list[Any]] = {x: [], y: [], "backend": []}
    for label, estimate in estimates.items():
        data[x] += truth[shown].tolist()
        data[y] += estimate[shown].tolist()
        data["backend"] += [label] * len(truth[shown])
    return Chart(f"Estimated against true {name}", "scatter", data, x, y, hue="backend")
