"""Each layer's reference output, from SciPy in float64, with a rounding bound for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorace_problems.gnn_layer.edges import Array, Edges
from algorace_problems.gnn_layer.params import GatParams, Reduce

EPSILONS = {4: 2.0**-23, 8: 1e-13}
"""The error of one rounding, by the features' item size."""
BASE_ROUNDING_COUNT = 64
MAX_TERMS = 2**14
"""Each addition can add half an epsilon. This many reach 0.1% in float32, the most allowed."""
CHUNK_VALUES = 2**22


@dataclass(frozen=True)
class ReferenceOutput:
    values: Array
    magnitudes: Array
    """For each row, the largest value that it could hold if no terms cancelled."""
    terms: Array
    """For each row, the maximum number of messages in a sum on which it depends."""
    steps: int = 1

    def compute_tolerance(self, dtype: Any) -> Array:
        """Each row has its own scale, so that a hub's large sum hides no error elsewhere."""
        roundings = self.steps**0.5 * (BASE_ROUNDING_COUNT + np.minimum(self.terms, MAX_TERMS) / 2)
        relative = EPSILONS[np.dtype(dtype).itemsize] * roundings
        return (relative * self.magnitudes + BASE_ROUNDING_COUNT * float(np.finfo(dtype).tiny))[
            :, None
        ]


def _compute_row_magnitudes(rows: Array) -> Array:
    return np.abs(rows).max(axis=1).astype(np.float64)


def _reduce_max(edges: Edges, rows: Array) -> Array:
    out = np.full((edges.rows, rows.shape[1]), -np.inf)
    targets, step = edges.targets, max(1, CHUNK_VALUES // rows.shape[1])
    for start in range(0, len(targets), step):
        chunk = slice(start, start + step)
        chunk_targets, offsets = np.unique(targets[chunk], return_index=True)
        messages = rows[edges.sources[chunk]] * edges.weights[chunk, None]
        out[chunk_targets] = np.maximum(out[chunk_targets], np.maximum.reduceat(messages, offsets))
    out[edges.counts == 0] = 0
    return out


def reduce_messages(edges: Edges, rows: Array, reduce: Reduce = "sum") -> Array:
    rows = rows.astype(np.float64, copy=False)
    if reduce == "max":
        return _reduce_max(edges, rows)
    sums = edges.matrix() @ rows
    return sums / np.maximum(1, edges.counts)[:, None] if reduce == "mean" else sums


def compute_aggregate(
    edges: Edges, features: Array, reduce: Reduce, steps: int = 1
) -> ReferenceOutput:
    values, magnitudes = features, _compute_row_magnitudes(features)[:, None]
    absolute, unweighted, terms = (
        edges.weighted(np.abs(edges.weights)),
        edges.unweighted(),
        edges.counts,
    )
    for step in range(steps):
        values, magnitudes = (
            reduce_messages(edges, values, reduce),
            reduce_messages(absolute, magnitudes, reduce),
        )
        if step:
            terms = np.maximum(terms, reduce_messages(unweighted, terms[:, None], "max")[:, 0])
    return ReferenceOutput(values, magnitudes[:, 0], terms * (reduce != "max"), steps)


def compute_convolution(
    edges: Edges, features: Array, matrix: Array, bias: Array, *root_matrices: Array
) -> ReferenceOutput:
    values = reduce_messages(edges, features @ matrix.T) + bias
    magnitudes = (
        reduce_messages(edges, _compute_row_magnitudes(np.abs(features) @ np.abs(matrix.T)))
        + np.abs(bias).max()
    )
    for root_matrix in root_matrices:
        values += features @ root_matrix.T
        magnitudes += _compute_row_magnitudes(np.abs(features) @ np.abs(root_matrix.T))
    return ReferenceOutput(values, magnitudes, edges.counts)


def compute_attention(edges: Edges, features: Array, params: GatParams) -> ReferenceOutput:
    weights, offsets, targets = (
        params.weights_for(features.shape[1]),
        edges.starts[:-1],
        edges.targets,
    )
    matrices = np.split(weights["lin.weight"], params.heads)
    heads, magnitudes = [], np.zeros(edges.rows)
    for matrix, *attention_vectors in zip(
        matrices, weights["att_src"][0], weights["att_dst"][0], strict=True
    ):
        messages, message_magnitudes = features @ matrix.T, np.abs(features) @ np.abs(matrix.T)
        scores = (messages @ attention_vectors[0])[edges.sources] + (
            messages @ attention_vectors[1]
        )[targets]
        scores = np.where(scores > 0, scores, params.negative_slope * scores)
        attention = np.exp(scores - np.maximum.reduceat(scores, offsets)[targets])
        attention /= np.add.reduceat(attention, offsets)[targets]
        heads.append(reduce_messages(edges.weighted(attention), messages))
        # An absolute error in a score is a relative error in an attention weight.
        score_magnitudes = (message_magnitudes @ np.abs(attention_vectors[0]))[edges.sources] + (
            message_magnitudes @ np.abs(attention_vectors[1])
        )[targets]
        error_weights = attention * (1 + score_magnitudes / BASE_ROUNDING_COUNT)
        magnitudes = np.maximum(
            magnitudes,
            reduce_messages(
                edges.weighted(error_weights), _compute_row_magnitudes(message_magnitudes)
            ),
        )
    values = np.hstack(heads) if params.concat else np.mean(heads, axis=0)
    return ReferenceOutput(
        values + weights["bias"], magnitudes + np.abs(weights["bias"]).max(), edges.counts
    )
