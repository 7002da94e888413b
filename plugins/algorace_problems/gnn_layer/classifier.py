"""Validation of a trained node classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from algorace.errors import InputError
from algorace.problem import (
    Chart,
    Metrics,
    Mismatch,
    Output,
    Phase,
    Quality,
    Tolerance,
    Trial,
    as_numbers,
    expect_all,
)
from algorace_problems.gnn_layer import protocols, reference
from algorace_problems.gnn_layer.charts import make_loss_chart
from algorace_problems.gnn_layer.dataset import Dataset, Split
from algorace_problems.gnn_layer.edges import Array, Edges
from algorace_problems.gnn_layer.layers import FORWARD, PREPARE, GraphAlgorithm, as_input_error
from algorace_problems.gnn_layer.params import ClassifierParams
from algorace_problems.gnn_layer.splits import add_mask_column, make_training_inputs

ClassifierTrial = Trial[Dataset, ClassifierParams]
ACCURACY_MARGIN = 0.05
LOSS_ROUNDING_ERROR, MAX_INITIAL_DRIFT, MIN_MATCHING_EPOCHS = 1e-13, 1e-9, 20
SCORE_TOLERANCE = Tolerance(double=1e-4)
"""Wide enough for a backend with `own_method` that computes in float32."""


def _get_split(trial: ClassifierTrial) -> Split:
    if trial.inputs.split is None:
        raise InputError(
            "node_classifier needs labels: use the block_model generator, or `nodes` with a `label`"
        )
    return trial.inputs.split


def _fit_model(model: Any, trial: ClassifierTrial) -> None:
    split = _get_split(trial)
    model.fit(trial.inputs.features, split.training_labels, split.held_out)


def _get_weight_shapes(trial: ClassifierTrial) -> dict[str, tuple[int, ...]]:
    return trial.params.shapes(
        trial.inputs.features.shape[1], int(_get_split(trial).training_labels.max()) + 1
    )


def _compute_scores(trial: ClassifierTrial, weights: Mapping[str, Array]) -> Array:
    params, edges = trial.params, Edges.of(trial.inputs.adjacency)
    edges = edges.normalised() if params.layer == "gcn" else edges.with_mean_weights()
    rows = add_mask_column(params, trial.inputs.features)
    for depth, names in enumerate(params.layer_names()):
        rows = np.maximum(rows, 0) if depth else rows
        rows = reference.compute_convolution(edges, rows, *(weights[name] for name in names)).values
    return rows


class NodeClassifier(GraphAlgorithm[ClassifierParams]):
    """A multi-layer network, trained on a few labelled nodes while others are held out."""

    name = "node_classifier"
    protocol = protocols.Classifier
    params = ClassifierParams
    phases = (PREPARE, Phase("fit", _fit_model, changes=True), FORWARD)
    # Rounding errors accumulate over the steps of training.
    tolerance = Tolerance(double=1e-6)
    quality = Quality("accuracy", True, absolute_margin=0.02, phase="fit")

    def admit(self, trial: ClassifierTrial) -> None:
        split, params, features = _get_split(trial), trial.params, trial.inputs.features
        with as_input_error():
            edges = Edges.of(trial.inputs.adjacency)
            make_training_inputs(
                params, edges, features[:, :1], split.training_labels, split.held_out
            )
            params.weights_for(features.shape[1], int(split.training_labels.max()) + 1)
            if params.layer == "gcn":
                edges.normalised()

    def output(self, instance: Any, results: Mapping[str, Any], trial: ClassifierTrial) -> Output:
        weights = {name: np.asarray(instance.weights[name]) for name in _get_weight_shapes(trial)}
        return {"losses": np.asarray(instance.losses), "forward": results["forward"], **weights}

    def assess(self, trial: ClassifierTrial, output: Output) -> Metrics:
        weights = {
            n: as_numbers(n, output[n], shape) for n, shape in _get_weight_shapes(trial).items()
        }
        losses = as_numbers("losses", output["losses"], (trial.params.epochs,))
        expect_all("losses", np.isfinite(losses) & (losses >= 0), 0, losses, "at least")
        SCORE_TOLERANCE.compare_array("forward", _compute_scores(trial, weights), output["forward"])
        split = _get_split(trial)
        is_correct = output["forward"].argmax(axis=1) == split.labels
        return {
            "accuracy": float(is_correct[split.held_out].mean())
            if split.held_out.any()
            else np.nan,
            "training_accuracy": float(is_correct[split.training_labels >= 0].mean()),
            "loss": float(losses[-1]),
        }

    def excuse(self, trial: ClassifierTrial, expected: Output, actual: Output) -> str | None:
        """Long training can amplify rounding errors. They grow gradually, whereas a bug jumps."""
        differences = np.abs(expected["losses"] - actual["losses"])
        scale = expected["losses"].max()
        epoch = int(np.argmax(differences > LOSS_ROUNDING_ERROR * scale))
        if epoch < MIN_MATCHING_EPOCHS or differences[epoch] > MAX_INITIAL_DRIFT * scale:
            return None
        return f"the losses agree to rounding for {epoch} epochs, after which training amplifies it"

    def check_floor(self, trial: ClassifierTrial, expected: Metrics, actual: Metrics) -> None:
        for name in ("accuracy", "training_accuracy"):
            if actual[name] < (minimum := expected[name] - ACCURACY_MARGIN):
                raise Mismatch(name, f"at least {minimum:.3f}", actual[name])

    def charts(self, trial: ClassifierTrial, outputs: Mapping[str, Output]) -> Sequence[Chart]:
        return [make_loss_chart(outputs)]
