"""The phases and validation of the learned recurrent filters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Output,
    Params,
    Phase,
    Quality,
    Source,
    Trial,
    Workspace,
    concrete_array,
)
from algorace_problems.sgd_model import protocols
from algorace_problems.sgd_model.agreement import (
    check_error_floor,
    expect_close,
    get_finite_array,
    get_optional_outputs,
    get_tolerance,
)
from algorace_problems.sgd_model.cells import Cell, Floats, run_filter
from algorace_problems.sgd_model.charts import make_loss_charts, make_prediction_chart
from algorace_problems.sgd_model.data import Linear, Nonlinear
from algorace_problems.sgd_model.dataset import Recordings, Trajectories
from algorace_problems.sgd_model.files import TrajectoryFile
from algorace_problems.sgd_model.params import FilterParams, RnnParams

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

FilterTrial = Trial[Recordings, FilterParams]


def _fit_model(model: Any, trial: FilterTrial) -> None:
    train = trial.inputs.train
    model.fit(train.observations, None if _get_cell(trial).readout else train.states)


def _run_predict(model: Any, trial: FilterTrial) -> Any:
    return concrete_array(model.predict(trial.inputs.test.observations))


def _get_cell(trial: FilterTrial) -> Cell:
    return Cell.of(trial.params, trial.inputs.train.observations, trial.inputs.train.states)


def _get_targets(trial: FilterTrial) -> Any:
    test = trial.inputs.test
    return test.observations if _get_cell(trial).readout else test.states


def _predict_classical(trial: FilterTrial) -> Floats | None:
    if not (weights := trial.inputs.classical):
        return None
    used = {name: weights[name] for name in ("ABC" if _get_cell(trial).readout else "AB")}
    return run_filter(used, trial.inputs.test.observations)


class _Filter(Algorithm[Recordings, FilterParams]):
    params: ClassVar[type[Params]] = FilterParams
    phases = Phase("fit", _fit_model, changes=True), Phase("predict", _run_predict, changes=False)
    generators: ClassVar[Mapping[str, type[Source]]] = {"linear": Linear, "nonlinear": Nonlinear}
    readers: ClassVar[Mapping[str, type[Source]]] = {"file": TrajectoryFile}
    quality = Quality("mse", higher_is_better=False, relative_margin=0.02, phase="fit")

    def admit(self, trial: FilterTrial) -> None:
        _get_cell(trial)

    def output(self, instance: Any, results: Mapping[str, Any], trial: FilterTrial) -> Output:
        weights = getattr(instance, "weights", None) or {}
        learned = {name: np.array(array) for name, array in weights.items()}
        return {
            **learned,
            "predictions": results["predict"],
            **get_optional_outputs(instance, "losses"),
        }

    def perturb(
        self, inputs: Recordings, rng: np.random.Generator, workspace: Workspace
    ) -> Recordings:
        def scale_observations(trajectories: Trajectories) -> Trajectories:
            return replace(trajectories, observations=trajectories.observations * factor)

        factor = float(rng.uniform(0.8, 0.95))
        return Recordings(
            scale_observations(inputs.train),
            inputs.held_out and scale_observations(inputs.held_out),
        )

    def assess(self, trial: FilterTrial, output: Output) -> Metrics:
        observations, targets = trial.inputs.test.observations, _get_targets(trial)
        predictions = get_finite_array(output, "predictions", targets.shape)
        if "A" in output:
            shapes = _get_cell(trial).shapes
            weights = {
                name: get_finite_array(output, name, shape) for name, shape in shapes.items()
            }
            recomputed = run_filter(weights, observations)
            expect_close("predictions", recomputed, predictions, get_tolerance(observations))

        def compute_mse(estimates: Floats) -> float:
            return float(np.square(estimates[:, :-1] - targets[:, 1:]).mean())

        metrics = {"mse": compute_mse(predictions)}
        if (classical := _predict_classical(trial)) is not None:
            best = compute_mse(classical)
            metrics |= {"classical_mse": best, "mse_over_classical": metrics["mse"] / best}
        return metrics

    def compare(self, trial: FilterTrial, expected: Output, actual: Output) -> float:
        tolerance = get_tolerance(trial.inputs.train.observations)
        weights = [name for name in _get_cell(trial).shapes if name in expected and name in actual]
        scale = max((np.abs(expected[name]).max() for name in weights), default=0)
        scales = dict.fromkeys(weights, scale) | {"predictions": np.abs(_get_targets(trial)).max()}
        if "losses" in expected and "losses" in actual:
            scales["losses"] = 0
        return max(
            expect_close(name, expected[name], actual[name], tolerance, float(min_scale))
            for name, min_scale in scales.items()
        )

    def check_floor(self, trial: FilterTrial, expected: Metrics, actual: Metrics) -> None:
        check_error_floor("mse", expected, actual)

    def charts(self, trial: FilterTrial, outputs: Mapping[str, Output]) -> Sequence[Chart]:
        if not outputs:
            return ()
        learned = next(iter(outputs.values()))["predictions"]
        series = {"true": _get_targets(trial)[0, 1:, 0], "learned": learned[0, :-1, 0]}
        if (classical := _predict_classical(trial)) is not None:
            series["classical"] = classical[0, :-1, 0]
        return [
            *make_loss_charts(outputs, "epoch", 1, "mean squared error"),
            make_prediction_chart(series),
        ]

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.sgd_model.examples import generate_recordings

        return generate_recordings(self.name, like)


class Kalman(_Filter):
    """The linear filter h' = A h + B x, learned by backpropagation through time."""

    name = "kalman"
    protocol = protocols.Predictor


class Rnn(_Filter):
    """A filter whose cell is an MLP, learned by backpropagation through time."""

    name = "rnn"
    protocol = protocols.Predictor
    params = RnnParams
