"""Janossy pooling: a function of a sequence, averaged over orderings of the neighbours."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from algorace_backends.drivers.arrays import as_read_only
from algorace_backends.drivers.gnn_layer import core
from algorace_backends.drivers.gnn_layer.core import MEAN, Array
from algorace_backends.drivers.gnn_layer.layers import GraphLayer
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.gnn_layer.edges import Edges
from algorace_problems.gnn_layer.orderings import Orderings
from algorace_problems.gnn_layer.params import JanossyParams

GRAIN_UNITS = 20_000


class Kernels(Protocol):
    layers: core.Kernels

    def run_lstm(
        self, starts: Array, sources: Array, drives: Array, recurrent: Array, out: Array, /
    ) -> None:
        """Write each sequence's last hidden state. `drives` are each node's inputs to the gates."""


class Janossy(GraphLayer[JanossyParams]):
    def __init__(self, kernels: Kernels, params: JanossyParams) -> None:
        super().__init__(kernels.layers, params)
        self._run_lstm = kernels.run_lstm

    def prepare(self, adjacency: Any) -> None:
        self._prepared = self._converter.convert(adjacency).unweighted()
        self._orderings = Orderings(self._prepared, self.params)

    def _lstm(self, sequences: Edges, rows: Array) -> Array:
        weights, size = self.params.weights_for(rows.shape[1]), self.params.out_features
        bias = weights["bias_ih_l0"] + weights["bias_hh_l0"]
        matrix, base = (
            self._core.pad_matrix(term, float) for term in (weights["weight_ih_l0"].T, bias[None])
        )
        drives = self._core.transform(rows.astype(float, copy=False), matrix, 4 * size, base)
        recurrent, out = weights["weight_hh_l0"].T.copy(), np.empty((sequences.rows, size))

        def run_chunk(chunk: slice) -> None:
            block = slice(*sequences.starts.searchsorted([chunk.start, chunk.stop]))
            starts = sequences.get_block_offsets(block)
            self._run_lstm(starts, sequences.sources, as_read_only(drives), recurrent, out[block])

        run_parallel(
            run_chunk, split_range(len(sequences.sources), self.params.threads, GRAIN_UNITS // size)
        )
        return out

    def forward(self, features: ArrayLike) -> Array:
        rows = self._validate_features(features)
        sequences = self._orderings.sequences(rows)
        if self.params.function == "lstm":
            values = self._lstm(sequences, rows)
        else:
            values = self._core.aggregate(sequences, rows, MEAN)
        pooled = self._core.aggregate(self._orderings.owners, values, MEAN)
        return pooled.astype(rows.dtype, copy=False)
