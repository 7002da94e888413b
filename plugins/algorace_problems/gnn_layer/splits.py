"""The training inputs for a graph in which some nodes are held out."""

import numpy as np
from numpy.typing import ArrayLike

from algorace_problems.gnn_layer.edges import Array, Edges
from algorace_problems.gnn_layer.params import ClassifierParams

MAX_CLASSES = 2**14


def add_mask_column(params: ClassifierParams, features: Array) -> Array:
    """Return a float64 copy. For `hold_out: mask`, append a mask column of ones."""
    rows = np.ones((len(features), features.shape[1] + (params.hold_out == "mask")))
    rows[:, : features.shape[1]] = features
    return rows


def make_training_inputs(
    params: ClassifierParams,
    edges: Edges,
    features: Array,
    labels: ArrayLike,
    held_out: ArrayLike | None,
) -> tuple[Edges, Array, Array]:
    """Return the graph, the features and the labels to train on. An unknown label is -1."""
    classes = np.asarray(labels)
    is_held_out = np.zeros(edges.nodes, bool) if held_out is None else np.asarray(held_out)
    if classes.shape != (edges.nodes,) or classes.dtype.kind not in "biu":
        raise ValueError(f"labels must be {edges.nodes:,} integers, negative where unknown")
    if is_held_out.shape != classes.shape or is_held_out.dtype != bool:
        raise ValueError(f"held_out must be {edges.nodes:,} booleans")
    training_labels = np.where(is_held_out, -1, classes.astype(np.int64))
    if training_labels.max(initial=-1) < 0:
        raise ValueError("no node that is not held out has a label")
    if training_labels.max() >= MAX_CLASSES:
        raise ValueError(f"labels must be below {MAX_CLASSES:,}")
    if params.hold_out == "delete":
        return (
            edges.induce_subgraph(~is_held_out),
            add_mask_column(params, features[~is_held_out]),
            training_labels[~is_held_out],
        )
    rows = add_mask_column(params, features)
    if params.hold_out != "labels":
        rows[is_held_out] = 0
    return edges, rows, training_labels
