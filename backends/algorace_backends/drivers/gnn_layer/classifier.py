"""A multi-layer network that labels nodes, trained in float64 on the whole graph at each step."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from algorace_backends.drivers.gnn_layer.core import Array, MessagePassing
from algorace_backends.drivers.gnn_layer.core import Kernels as LayerKernels
from algorace_backends.drivers.gnn_layer.layers import GraphLayer
from algorace_backends.drivers.optimisers import make_optimiser
from algorace_problems.gnn_layer.edges import Edges
from algorace_problems.gnn_layer.params import ClassifierParams
from algorace_problems.gnn_layer.splits import add_mask_column, make_training_inputs

MAX_SPARSE_DENSITY = 0.1
Weights = dict[str, Array]


class Kernels(Protocol):
    layers: LayerKernels


class _Input:
    """A layer's input. One that is mostly zeros is multiplied as a graph from columns to rows."""

    def __init__(self, core: MessagePassing, rows: Array, *, reused: bool = False) -> None:
        self._core, self.rows = core, rows
        sparse = reused and np.count_nonzero(rows) < MAX_SPARSE_DENSITY * rows.size
        self._entries = Edges.of(rows, square=False) if sparse else None

    @cached_property
    def _transposed(self) -> Array:
        return self.rows.T.copy()

    def multiply(self, matrix: Array) -> Array:
        if self._entries:
            return self._core.aggregate(self._entries, np.ascontiguousarray(matrix))
        return self._core.product(self.rows, matrix)

    def weight_gradient(self, slopes: Array) -> Array:
        if self._entries:
            return self._core.aggregate(self._entries.reversed, slopes).T
        return self._core.product(self._transposed, slopes).T


class Network:
    """Each layer is `edges @ h @ W.T + b`, plus `h @ R.T` for sage, with ReLU between."""

    def __init__(
        self, core: MessagePassing, params: ClassifierParams, edges: Edges, first: _Input
    ) -> None:
        self._core, self._names, self._first = core, params.layer_names(), first
        self._edges = edges

    def _run(self, weights: Weights, dropout_masks: Sequence[Array]) -> tuple[list[_Input], Array]:
        inputs = [self._first]
        for depth, (matrix, bias, *root_names) in enumerate(self._names):
            out = self._core.aggregate(self._edges, inputs[-1].multiply(weights[matrix].T))
            out += weights[bias]
            for name in root_names:
                out += inputs[-1].multiply(weights[name].T)
            if depth + 1 < len(self._names):
                np.maximum(out, 0, out=out)
                inputs.append(
                    _Input(self._core, out * dropout_masks[depth] if dropout_masks else out)
                )
        return inputs, out

    def scores(self, weights: Weights) -> Array:
        return self._run(weights, ())[1]

    def backward(
        self, weights: Weights, labels: Array, dropout_masks: Sequence[Array], gradients: Weights
    ) -> float:
        """Return the mean cross-entropy of the labelled nodes, and write its gradients."""
        inputs, scores = self._run(weights, dropout_masks)
        known = np.flatnonzero(labels >= 0)
        label_indices = np.arange(len(known)), labels[known]
        logs = scores[known] - scores[known].max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        errors = np.exp(logs)
        errors[label_indices] -= 1
        slopes = np.zeros_like(scores)
        slopes[known] = errors / len(known)
        for depth, (matrix, bias, *root_names) in reversed(list(enumerate(self._names))):
            gradients[bias][:] = slopes.sum(axis=0)
            paths = {matrix: self._core.aggregate(self._edges.reversed, slopes)}
            paths |= dict.fromkeys(root_names, slopes)
            for name, slope in paths.items():
                gradients[name][:] = inputs[depth].weight_gradient(slope)
            if depth:
                slopes = np.zeros_like(inputs[depth].rows)
                for name, slope in paths.items():
                    slopes += self._core.product(slope, weights[name])
                slopes *= inputs[depth].rows > 0
                if dropout_masks:
                    slopes *= dropout_masks[depth - 1]
        return -float(logs[label_indices].mean())


def _split_weights(flat: Array, like: Weights) -> Weights:
    parts = np.split(flat, np.cumsum([weight.size for weight in like.values()])[:-1])
    return {name: part.reshape(like[name].shape) for name, part in zip(like, parts, strict=True)}


class NodeClassifier(GraphLayer[ClassifierParams]):
    weights: Weights | None = None

    def __init__(self, kernels: Kernels, params: ClassifierParams) -> None:
        super().__init__(kernels.layers, params)

    def prepare(self, adjacency: Any) -> None:
        self._prepared = self._converter.convert(adjacency)

    def _create_network(self, edges: Edges, first: _Input) -> Network:
        gcn = self.params.layer == "gcn"
        weighted = self._converter.normalised(edges) if gcn else edges.with_mean_weights()
        return Network(self._core, self.params, weighted, first)

    def fit(
        self, features: ArrayLike, labels: ArrayLike, held_out: ArrayLike | None = None
    ) -> None:
        params, rows = self.params, self._validate_features(features, finite=True)
        edges, seen, known = make_training_inputs(params, self._edges, rows, labels, held_out)
        network = self._create_network(edges, _Input(self._core, seen, reused=True))
        start = params.weights_for(rows.shape[1], int(known.max()) + 1)
        flat = np.concatenate([weight.ravel() for weight in start.values()])
        gradient = np.empty_like(flat)
        weights, gradients = _split_weights(flat, start), _split_weights(gradient, start)
        optimiser = make_optimiser(params.optimiser, params.learning_rate, flat)
        losses = np.empty(params.epochs)
        for epoch in range(params.epochs):
            dropout_masks = params.dropout_factors(epoch, len(seen))
            losses[epoch] = network.backward(weights, known, dropout_masks, gradients)
            gradient += params.weight_decay * flat
            optimiser.step(flat, gradient)
        if not np.isfinite(flat).all():
            raise ValueError("training diverged; lower learning_rate, or scale the features")
        self.weights, self.losses, self._width = weights, losses, rows.shape[1]

    def forward(self, features: ArrayLike) -> Array:
        if self.weights is None:
            raise ValueError("call fit first")
        rows = self._validate_features(features)
        if rows.shape[1] != self._width:
            raise ValueError(
                f"features have {rows.shape[1]} columns, but fit was given {self._width}"
            )
        first = _Input(self._core, add_mask_column(self.params, rows))
        return self._create_network(self._edges, first).scores(self.weights)
