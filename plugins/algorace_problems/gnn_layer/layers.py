"""Validation of aggregation, the layers with fixed weights, and pooling."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.errors import InputError
from algorace.problem import (
    Algorithm,
    Example,
    Metrics,
    Output,
    Params,
    Phase,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.gnn_layer import protocols, reference
from algorace_problems.gnn_layer.data import GENERATORS, MAX_VALUES
from algorace_problems.gnn_layer.dataset import Dataset
from algorace_problems.gnn_layer.edges import Edges
from algorace_problems.gnn_layer.files import READERS
from algorace_problems.gnn_layer.orderings import count_orderings
from algorace_problems.gnn_layer.params import (
    AggregateParams,
    GatParams,
    GcnParams,
    JanossyParams,
    LayerParams,
    PoolParams,
    SageParams,
)
from algorace_problems.gnn_layer.reference import ReferenceOutput

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def _prepare_layer(layer: Any, trial: Trial[Dataset, Any]) -> None:
    layer.prepare(trial.inputs.adjacency)


def _prepare_batch(layer: Any, trial: Trial[Dataset, Any]) -> None:
    layer.prepare(trial.inputs.membership)


def _run_forward(layer: Any, trial: Trial[Dataset, Any]) -> Any:
    return concrete_array(layer.forward(trial.inputs.features))


PREPARE = Phase("prepare", _prepare_layer, changes=True)
FORWARD = Phase("forward", _run_forward, changes=False)


@contextlib.contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


class GraphAlgorithm[ParamsT: Params](Algorithm[Dataset, ParamsT]):
    phases: ClassVar[Sequence[Phase]] = (PREPARE, FORWARD)
    generators = GENERATORS
    readers = READERS

    def perturb(self, inputs: Dataset, rng: np.random.Generator, workspace: Workspace) -> Dataset:
        return inputs.perturb(rng)

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.gnn_layer.examples import generate_graphs

        return generate_graphs(self.name, like)


class ReferenceCheckedAlgorithm[ParamsT: Params](GraphAlgorithm[ParamsT]):
    @abstractmethod
    def _compute_reference(self, data: Dataset, params: ParamsT) -> ReferenceOutput | None: ...

    def _get_reference(self, trial: Trial[Dataset, ParamsT]) -> ReferenceOutput | None:
        cache, key = trial.inputs.reference_cache, self.name + trial.params.model_dump_json()
        if key not in cache:
            cache.clear()
            cache[key] = self._compute_reference(trial.inputs, trial.params)
        return cache[key]

    def assess(self, trial: Trial[Dataset, ParamsT], output: Output) -> Metrics | None:
        if (expected_output := self._get_reference(trial)) is None:
            return None
        tolerance = expected_output.compute_tolerance(trial.inputs.features.dtype)
        return {
            "error": _compute_deviation(expected_output.values, output.get("forward"), tolerance)
        }

    def compare(self, trial: Trial[Dataset, ParamsT], expected: Output, actual: Output) -> float:
        if (expected_output := self._get_reference(trial)) is None:
            return super().compare(trial, expected, actual)
        tolerance = 2 * expected_output.compute_tolerance(trial.inputs.features.dtype)
        return _compute_deviation(expected["forward"], actual.get("forward"), tolerance)


def _compute_deviation(expected: Any, actual: object, tolerance: Any) -> float:
    values = as_numbers("forward", actual, expected.shape)
    differences = np.abs(expected - values)
    expect_all("forward", differences <= tolerance, expected, values)
    return float(differences.max(initial=0)) / (float(np.abs(expected).max(initial=0)) or 1)


class Aggregate(ReferenceCheckedAlgorithm[AggregateParams]):
    """The sum, mean or maximum of each node's weighted sources, for any number of steps."""

    name = "aggregate"
    protocol = protocols.Layer
    params = AggregateParams

    def _compute_reference(self, data: Dataset, params: AggregateParams) -> ReferenceOutput:
        edges = params.edges(data.adjacency)
        return reference.compute_aggregate(edges, data.features, params.reduce, params.steps)

    def admit(self, trial: Trial[Dataset, AggregateParams]) -> None:
        params, features = trial.params, trial.inputs.features
        edges = params.edges(trial.inputs.adjacency)
        absolute = edges.weighted(np.abs(edges.weights))
        magnitudes = np.abs(features).max(axis=1, keepdims=True)
        for step in range(params.steps):
            magnitudes = reference.reduce_messages(absolute, magnitudes, params.reduce)
            if magnitudes.max(initial=0) > np.finfo(features.dtype).max:
                raise InputError(f"values can overflow {features.dtype} at step {step + 1}")


class Pool(ReferenceCheckedAlgorithm[PoolParams]):
    """The sum, mean or maximum of the nodes of each graph in a batch."""

    name = "pool"
    protocol = protocols.Layer
    params = PoolParams
    phases = (Phase("prepare", _prepare_batch, changes=True), FORWARD)

    def _compute_reference(self, data: Dataset, params: PoolParams) -> ReferenceOutput:
        members = Edges.of(data.membership, square=False)
        return reference.compute_aggregate(members, data.features, params.reduce)


class Layer[LayerT: LayerParams](ReferenceCheckedAlgorithm[LayerT]):
    def admit(self, trial: Trial[Dataset, LayerT]) -> None:
        nodes, width = trial.inputs.features.shape
        max_width = max(shape[0] for shape in trial.params.shapes(width).values())
        if nodes * max_width > MAX_VALUES:
            raise InputError(
                f"{nodes:,} rows of {max_width:,} are past the limit of {MAX_VALUES:,}"
            )
        with as_input_error():
            trial.params.weights_for(width)
            self._admit_edges(trial.params.edges(trial.inputs.adjacency), trial.params)

    def _admit_edges(self, edges: Edges, params: LayerT) -> None:
        return


class Gcn(Layer[GcnParams]):
    """A graph convolution, as PyTorch Geometric's GCNConv."""

    name = "gcn"
    protocol = protocols.Layer
    params = GcnParams

    def _compute_reference(self, data: Dataset, params: GcnParams) -> ReferenceOutput:
        weights = params.weights_for(data.features.shape[1]).values()
        return reference.compute_convolution(params.edges(data.adjacency), data.features, *weights)


class Sage(Layer[SageParams]):
    """GraphSAGE with the mean, as PyTorch Geometric's SAGEConv."""

    name = "sage"
    protocol = protocols.Layer
    params = SageParams

    def _compute_reference(self, data: Dataset, params: SageParams) -> ReferenceOutput:
        weights = params.weights_for(data.features.shape[1]).values()
        return reference.compute_convolution(
            params.edges(data.adjacency).with_mean_weights(), data.features, *weights
        )


class Gat(Layer[GatParams]):
    """Graph attention, as PyTorch Geometric's GATConv."""

    name = "gat"
    protocol = protocols.Layer
    params = GatParams

    def _compute_reference(self, data: Dataset, params: GatParams) -> ReferenceOutput:
        return reference.compute_attention(params.edges(data.adjacency), data.features, params)


class Janossy(Layer[JanossyParams]):
    """An LSTM's last state, averaged over orderings of each node's sources."""

    name = "janossy"
    protocol = protocols.Layer
    params = JanossyParams

    def _admit_edges(self, edges: Edges, params: JanossyParams) -> None:
        count_orderings(edges.counts, params)

    def _compute_reference(self, data: Dataset, params: JanossyParams) -> ReferenceOutput | None:
        if params.function == "lstm":
            return None
        return reference.compute_aggregate(params.edges(data.adjacency), data.features, "mean")
