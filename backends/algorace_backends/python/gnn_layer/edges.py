"""Converting a graph, a row at a time."""

import math
from itertools import pairwise

from algorace_backends.drivers.gnn_layer.edges import Rows
from algorace_problems.gnn_layer.edges import Array


def is_valid_csr(starts: Array, sources: Array, weights: Array, nodes: int) -> bool:
    return (
        all(start <= stop for start, stop in pairwise(starts.tolist()))
        and all(0 <= source < nodes for source in sources.tolist())
        and all(map(math.isfinite, weights.tolist()))
    )


def _list_edges(rows: Rows) -> list[list[tuple[int, float]]]:
    edges = list(zip(rows[1].tolist(), rows[2].tolist(), strict=True))
    return [edges[start:stop] for start, stop in pairwise(rows[0].tolist())]


def add_loops(rows: Rows, replace: bool, out: Rows) -> None:
    starts, edges = [0], []
    for node, row in enumerate(_list_edges(rows)):
        loop_weight = [weight for source, weight in row if replace and source == node] or [1.0]
        edges += [
            *(edge for edge in row if not (replace and edge[0] == node)),
            (node, loop_weight[-1]),
        ]
        starts.append(len(edges))
    out[0][:] = starts
    out[1][: len(edges)] = [source for source, _ in edges]
    out[2][: len(edges)] = [weight for _, weight in edges]


def normalise(rows: Rows, roots: Array, out: Array) -> None:
    listed = _list_edges(rows)
    degrees = [sum(weight for _, weight in row) for row in listed]
    scales = [1 / math.sqrt(degree) if degree else 0.0 for degree in degrees]
    out[:] = [
        scales[source] * weight * scales[node]
        for node, row in enumerate(listed)
        for source, weight in row
    ]
