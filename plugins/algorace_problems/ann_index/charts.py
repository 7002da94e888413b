"""The ann_index problem's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Chart
from algorace_problems.ann_index.dataset import Workload
from algorace_problems.ann_index.params import IndexParams

SHOWN_NEIGHBOURS = 10
MAX_METHODS = 8


def make_neighbour_chart(
    workload: Workload, params: IndexParams, ids_by_backend: Mapping[str, NDArray[Any]]
) -> Chart:
    """Chart the first query's patch beside its true neighbours and those of each backend."""
    true_ids = workload.get_oracle(params.metric).find_nearest(params.k)[0][0]
    data: dict[str, list[Any]] = {"method": [], "rank": [], "pixels": []}
    for method, ids in [("linear search", true_ids), *list(ids_by_backend.items())[:MAX_METHODS]]:
        patches = [workload.queries[0], *workload.points[ids[ids >= 0][:SHOWN_NEIGHBOURS]]]
        for rank, patch in enumerate(patches):
            data["method"].append(method)
            data["rank"].append(str(rank or "query"))
            data["pixels"].append(patch.astype(np.uint8).reshape(workload.patch_side, -1).tolist())
    note = "The first query, then its neighbours, nearest first. All share one grey scale."
    return Chart("A patch and its neighbours", "images", data, "rank", "method", note=note)
