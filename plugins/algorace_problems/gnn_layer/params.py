"""Parameters. Weights have the names and shapes of PyTorch Geometric's `state_dict`."""

import math
import os
from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo

from algorace.problem import Count, Params
from algorace_problems.array_params import FrozenMatrix, parse_matrix
from algorace_problems.gnn_layer.edges import Array, Edges

Reduce = Literal["sum", "mean", "max"]
Shapes = dict[str, tuple[int, ...]]
MAX_WIDTH = 2**14
MAX_WEIGHTS = 2**27


def _parse_weight(value: Any, info: ValidationInfo) -> FrozenMatrix | str:
    if not isinstance(value, str | os.PathLike):
        array = np.atleast_2d(np.asarray(value))
        value = array[0] if array.ndim == 3 and len(array) == 1 else array
    return parse_matrix(value, info)


def _squeeze_shape(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


class PoolParams(Params):
    reduce: Reduce = Field("sum", description="The reduction. Over no rows it gives zeros.")


class AggregateParams(PoolParams):
    include_self: bool = Field(
        False, description="Adds an edge of weight 1 from each node to itself."
    )
    steps: Count = Field(1, le=10**6, description="How many times to pass messages.")

    def edges(self, adjacency: Any) -> Edges:
        edges = Edges.of(adjacency)
        return edges.add_self_loops() if self.include_self else edges


class WeightedParams(Params):
    weights: dict[str, Annotated[FrozenMatrix, BeforeValidator(_parse_weight)]] | None = Field(
        None, description="Every weight by name, as an array or a file. By default, from the seed."
    )

    def _resolve_weights(self, shapes: Shapes) -> dict[str, Array]:
        if sum(map(math.prod, shapes.values())) > MAX_WEIGHTS:
            raise ValueError(f"the weights would be past the limit of {MAX_WEIGHTS:,} values")
        if self.weights is None:
            rng = np.random.default_rng([self.seed, 1])
            # Glorot initialisation. Biases are non-zero, so that omitting one changes the output.
            limits = {n: math.sqrt(6 / sum(s)) if s[1:] else 0.1 for n, s in shapes.items()}
            return {name: rng.uniform(-1, 1, shapes[name]) * limits[name] for name in shapes}
        if self.weights.keys() != shapes.keys():
            raise ValueError(f"weights must be {', '.join(shapes)}, not {', '.join(self.weights)}")
        arrays = {name: np.array(self.weights[name]) for name in shapes}
        for name, shape in shapes.items():
            if _squeeze_shape(arrays[name].shape) != _squeeze_shape(shape):
                raise ValueError(f"weights: {name} has the shape {arrays[name].shape}, not {shape}")
        return {name: arrays[name].reshape(shape) for name, shape in shapes.items()}


class LayerParams(WeightedParams):
    out_features: Count = Field(16, le=MAX_WIDTH, description="The width of the output.")

    @abstractmethod
    def shapes(self, width: int) -> Shapes: ...

    def weights_for(self, width: int) -> dict[str, Array]:
        """Return the float64 weights for features of this `width`."""
        return self._resolve_weights(self.shapes(width))

    def edges(self, adjacency: Any) -> Edges:
        """Return the edges along which the layer passes messages."""
        return Edges.of(adjacency).unweighted()


def _get_gcn_shapes(width: int, out_width: int) -> Shapes:
    return {"lin.weight": (out_width, width), "bias": (out_width,)}


def _get_sage_shapes(width: int, out_width: int) -> Shapes:
    return {
        "lin_l.weight": (out_width, width),
        "lin_l.bias": (out_width,),
        "lin_r.weight": (out_width, width),
    }


class GcnParams(LayerParams):
    def shapes(self, width: int) -> Shapes:
        return _get_gcn_shapes(width, self.out_features)

    def edges(self, adjacency: Any) -> Edges:
        return Edges.of(adjacency).normalised()


class SageParams(LayerParams):
    def shapes(self, width: int) -> Shapes:
        return _get_sage_shapes(width, self.out_features)


class GatParams(LayerParams):
    heads: Count = Field(1, le=256, description="Attention heads, each of `out_features`.")
    concat: bool = Field(True, description="Concatenate the heads, or else average them.")
    negative_slope: float = Field(0.2, ge=0, le=1, description="The slope of the leaky ReLU.")

    def shapes(self, width: int) -> Shapes:
        total_width, attention = self.heads * self.out_features, (1, self.heads, self.out_features)
        bias = (total_width if self.concat else self.out_features,)
        return {
            "lin.weight": (total_width, width),
            "att_src": attention,
            "att_dst": attention,
            "bias": bias,
        }

    def edges(self, adjacency: Any) -> Edges:
        return Edges.of(adjacency).ensure_one_self_loop().unweighted()


class JanossyParams(LayerParams):
    function: Literal["lstm", "average"] = Field(
        "lstm", description="The function of an ordering. `average` keeps the features' width."
    )
    exact_degree: Count = Field(3, le=7, description="Up to this degree, every ordering is read.")
    samples: Count = Field(4, le=1000, description="Orderings drawn for a larger degree.")

    def shapes(self, width: int) -> Shapes:
        gates = 4 * self.out_features
        return {
            "weight_ih_l0": (gates, width),
            "weight_hh_l0": (gates, self.out_features),
            "bias_ih_l0": (gates,),
            "bias_hh_l0": (gates,),
        }


class ClassifierParams(WeightedParams):
    layer: Literal["gcn", "sage"] = Field("gcn", description="The kind of every layer.")
    layers: Count = Field(2, le=64, description="How many layers, with ReLU between them.")
    hidden: Count = Field(16, le=MAX_WIDTH, description="The width between layers.")
    hold_out: Literal["labels", "delete", "zero", "mask"] = Field(
        "labels", description="What is hidden of a held-out node in training, besides its label."
    )
    epochs: Count = Field(100, le=10**6, description="Steps, each on the whole graph.")
    optimiser: Literal["adam", "sgd"] = Field("adam", description="As PyTorch defines it.")
    learning_rate: float = Field(0.01, gt=0, description="The optimiser's step size.")
    weight_decay: float = Field(5e-4, ge=0, description="The L2 penalty's coefficient.")
    dropout: float = Field(0.5, ge=0, lt=1, description="The fraction of hidden values dropped.")

    def _get_layer_shapes(self, width: int, classes: int) -> list[Shapes]:
        widths = [width + (self.hold_out == "mask"), *[self.hidden] * (self.layers - 1), classes]
        shapes = _get_gcn_shapes if self.layer == "gcn" else _get_sage_shapes
        return [
            {f"convs.{i}.{name}": shape for name, shape in shapes(*widths[i : i + 2]).items()}
            for i in range(self.layers)
        ]

    def layer_names(self) -> list[list[str]]:
        """Return each layer's weight names: neighbour matrix, bias, and for sage, root matrix."""
        return [list(layer) for layer in self._get_layer_shapes(1, 1)]

    def shapes(self, width: int, classes: int) -> Shapes:
        return {
            name: s for layer in self._get_layer_shapes(width, classes) for name, s in layer.items()
        }

    def weights_for(self, width: int, classes: int) -> dict[str, Array]:
        """Return the initial weights."""
        return self._resolve_weights(self.shapes(width, classes))

    def dropout_factors(self, epoch: int, nodes: int) -> list[Array]:
        """Return the factors for each hidden layer's output in `epoch`; none without dropout."""
        if not self.dropout:
            return []
        rng = np.random.default_rng([self.seed, 2, epoch])
        draws = rng.random((self.layers - 1, nodes, self.hidden), np.float32)
        return list((draws >= self.dropout) * (1 / (1 - self.dropout)))
