"""The clusterer problem's chart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Chart
from algorace_problems.clusterer.dataset import Dataset
from algorace_problems.clusterer.partitions import align_labels

MAX_POINTS = 600
MAX_PANELS = 4
MAX_COLOURS = 12


def make_scatter_charts(
    data: Dataset, labels_by_backend: Mapping[str, NDArray[Any]]
) -> list[Chart]:
    """Chart the true labels and each distinct clustering as panels with matching colours."""
    labelings = {
        **({} if data.true_labels is None else {"true": data.true_labels}),
        **labels_by_backend,
    }
    if (
        not labels_by_backend
        or data.points.shape[1] < 2
        or max(map(np.max, labelings.values())) >= MAX_COLOURS
    ):
        return []
    sampled = np.random.default_rng(0).permutation(len(data))[:MAX_POINTS]
    points, axes = data.points[sampled].astype(np.float64), ("x", "y")
    if points.shape[1] > 2:
        points -= points.mean(axis=0)
        points = points @ np.linalg.svd(points, full_matrices=len(points) < 2)[2][:2].T
        axes = "first principal component", "second principal component"
    # Every case's chart is stored, so keep no more digits than a screen shows.
    points = points.round(3 - int(np.log10(np.ptp(points, axis=0).min() or 1)))
    first_labels = next(iter(labelings.values()))
    panels: dict[tuple[int, ...], list[str]] = {}
    for name, labels in labelings.items():
        panels.setdefault(tuple(align_labels(labels, first_labels)[sampled].tolist()), []).append(
            name
        )
    table: dict[str, list[Any]] = {axes[0]: [], axes[1]: [], "cluster": [], "labels": []}
    for clusters, names in list(panels.items())[:MAX_PANELS]:
        order = np.argsort(clusters, kind="stable")
        table[axes[0]] += points[order, 0].tolist()
        table[axes[1]] += points[order, 1].tolist()
        table["cluster"] += [f"cluster {cluster + 1}" for cluster in sorted(clusters)]
        table["labels"] += [", ".join(names)] * len(clusters)
    note = f"A sample of {MAX_POINTS} points." if len(data) > MAX_POINTS else ""
    return [Chart("The clusters", "scatter", table, *axes, "cluster", "labels", note=note)]
