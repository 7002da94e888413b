"""The phases and validation of logistic regression by SGD."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.errors import InputError
from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Mismatch,
    Output,
    Phase,
    Quality,
    Source,
    Trial,
    Workspace,
    concrete_array,
    expect_all,
)
from algorace_problems.sgd_model import protocols
from algorace_problems.sgd_model.agreement import (
    MAX_ERROR_RATIO,
    check_error_floor,
    expect_close,
    get_finite_array,
    get_optional_outputs,
    get_tolerance,
)
from algorace_problems.sgd_model.cells import Floats
from algorace_problems.sgd_model.charts import make_loss_charts, make_weight_chart
from algorace_problems.sgd_model.data import Clicks, Gaussian
from algorace_problems.sgd_model.dataset import Rows, Split
from algorace_problems.sgd_model.files import ClickLogs, RowFile
from algorace_problems.sgd_model.hashing import UNKNOWN_USER, hashed
from algorace_problems.sgd_model.params import LogisticParams
from algorace_problems.sgd_model.protocols import LOSS_INTERVAL
from algorace_problems.sgd_model.stability import MAX_STEPS, RUN_COUNT, replay_training

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

LogisticTrial = Trial[Split, LogisticParams]
MAX_NAMED_WEIGHTS = 8


def _get_user_arguments(rows: Rows, params: LogisticParams) -> tuple[Any, ...]:
    return (rows.users,) if params.personalise else ()


def _fit_model(model: Any, trial: LogisticTrial) -> None:
    rows = trial.inputs.train
    model.fit(rows.features, rows.labels, *_get_user_arguments(rows, trial.params))
    # Include any pending lazy decay in the timing.
    concrete_array(model.weights)


def _run_predict(model: Any, trial: LogisticTrial) -> Any:
    rows = trial.inputs.test
    return concrete_array(model.predict(rows.features, *_get_user_arguments(rows, trial.params)))


def _compute_rmse(errors: Floats) -> float:
    return float(np.sqrt(np.square(errors).mean()))


def _compute_scores(data: Split, probabilities: Floats) -> dict[str, float]:
    train, test = data.train, data.test
    groups: dict[str, Any] = {"": slice(None)}
    if data.held_out and train.users is not None and test.users is not None:
        returning = np.isin(test.users, train.users) & (test.users != UNKNOWN_USER)
        groups |= {"returning_": returning} if returning.any() else {}
    scores = {}
    for prefix, selection in groups.items():
        scores[f"{prefix}rmse"] = _compute_rmse(probabilities[selection] - test.labels[selection])
        scores[f"{prefix}baseline_rmse"] = _compute_rmse(
            train.labels.mean() - test.labels[selection]
        )
    baseline = scores["baseline_rmse"]
    return scores | ({"rmse_over_baseline": scores["rmse"] / baseline} if baseline else {})


def _get_named_weights(trial: LogisticTrial, weights: Any) -> dict[str, float]:
    names = trial.inputs.names[: trial.params.unhashed if trial.params.buckets else None]
    shown = names if len(names) <= MAX_NAMED_WEIGHTS else ()
    return {name: float(weights[index]) for index, name in enumerate(shown)}


def _compute_deviation(
    trial: LogisticTrial, expected: Output, actual: Output, with_losses: bool = True
) -> float:
    tolerance, rate = get_tolerance(trial.inputs.train.features), trial.params.learning_rate
    # Steps can cancel, and leave a weight far smaller than the rounding of one of them.
    scales = {"weights": 0.0, "intercept": np.abs(expected["weights"]).max(initial=rate)}
    if with_losses and "losses" in expected and "losses" in actual:
        scales["losses"] = 0.0
    return max(
        expect_close(name, expected[name], actual[name], tolerance, scale)
        for name, scale in scales.items()
    )


def _outputs_agree(
    trial: LogisticTrial, expected: Output, actual: Output, with_losses: bool
) -> bool:
    try:
        _compute_deviation(trial, expected, actual, with_losses)
    except Mismatch:
        return False
    return True


class Logistic(Algorithm[Split, LogisticParams]):
    """Logistic regression by SGD, with lazy regularisation and optional feature hashing."""

    name = "logistic"
    protocol = protocols.PersonalisedClassifier
    params = LogisticParams
    phases = Phase("fit", _fit_model, changes=True), Phase("predict", _run_predict, changes=False)
    generators: ClassVar[Mapping[str, type[Source]]] = {"clicks": Clicks, "gaussian": Gaussian}
    readers: ClassVar[Mapping[str, type[Source]]] = {"log": ClickLogs, "file": RowFile}
    quality = Quality("rmse", higher_is_better=False, relative_margin=0.01, phase="fit")

    def admit(self, trial: LogisticTrial) -> None:
        trial.params.weight_count(trial.inputs.train.features.shape[1])
        if trial.params.personalise and trial.inputs.train.users is None:
            raise InputError("`personalise` requires users, which only click logs have")

    def output(self, instance: Any, results: Mapping[str, Any], trial: LogisticTrial) -> Output:
        learned = {name: np.array(getattr(instance, name)) for name in ("weights", "intercept")}
        return {
            **learned,
            "predictions": results["predict"],
            **get_optional_outputs(instance, "losses"),
        }

    def perturb(self, inputs: Split, rng: np.random.Generator, workspace: Workspace) -> Split:
        def scale_features(rows: Rows) -> Rows:
            return replace(rows, features=rows.features * rows.features.dtype.type(factor))

        factor = rng.uniform(0.8, 0.95)
        held_out = inputs.held_out and scale_features(inputs.held_out)
        return replace(inputs, train=scale_features(inputs.train), held_out=held_out)

    def assess(self, trial: LogisticTrial, output: Output) -> Metrics:
        from scipy.special import expit

        data, params, test = trial.inputs, trial.params, trial.inputs.test
        weights = get_finite_array(
            output, "weights", (params.weight_count(test.features.shape[1]),)
        )
        intercept = float(get_finite_array(output, "intercept", ()))
        probabilities = get_finite_array(output, "predictions", test.labels.shape)
        rows, tolerance = hashed(params, test.features, test.users), get_tolerance(test.features)
        margins = rows @ weights + intercept
        margin_tolerance = tolerance * (abs(rows) @ np.abs(weights) + abs(intercept) + 1)
        low, high = (
            expit(margins - margin_tolerance) - tolerance,
            expit(margins + margin_tolerance) + tolerance,
        )
        is_within = (low <= probabilities) & (probabilities <= high)
        expect_all("predictions", is_within, expit(margins), probabilities, "the weights imply")
        losses = output.get("losses", ())
        return {
            **_compute_scores(data, probabilities),
            **({"average_loss": float(losses[-1])} if len(losses) else {}),
            "weight_norm": float(np.hypot.reduce(weights[weights != 0], initial=0)),
            "intercept": intercept,
            **{
                f"weight_of_{name}": value
                for name, value in _get_named_weights(trial, weights).items()
            },
            **data.summary,
        }

    def compare(self, trial: LogisticTrial, expected: Output, actual: Output) -> float:
        """Compare weights. `assess` has checked that the predictions follow from them."""
        return _compute_deviation(trial, expected, actual)

    def excuse(self, trial: LogisticTrial, expected: Output, actual: Output) -> str | None:
        runs = replay_training(trial.inputs.train, trial.params)
        # Decay can erase a differing step from the weights, so that only the losses differ.
        with_losses = _outputs_agree(trial, expected, actual, with_losses=False)
        exact_output = runs.get_output(0)
        if all(
            _outputs_agree(trial, exact_output, runs.get_output(run), with_losses)
            for run in range(1, RUN_COUNT)
        ):
            return None
        return (
            f"at learning_rate {trial.params.learning_rate:g} the steps overshoot, and rounding "
            "alone changes the result; lower it, or scale the data"
        )

    def check_floor(self, trial: LogisticTrial, expected: Metrics, actual: Metrics) -> None:
        data, params = trial.inputs, trial.params
        if (
            actual["rmse"] > MAX_ERROR_RATIO * expected["rmse"]
            and params.epochs * len(data.train.labels) <= MAX_STEPS
        ):
            # The reference is one of many correct runs, and its error may be unusually low.
            worst = replay_training(data.train, params).compute_worst_rmse(data.test, params)
            expected = {"rmse": max(expected["rmse"], worst)}
        check_error_floor("rmse", expected, actual)

    def charts(self, trial: LogisticTrial, outputs: Mapping[str, Output]) -> Sequence[Chart]:
        charts = make_loss_charts(outputs, "steps", LOSS_INTERVAL, "average loss")
        first = next(iter(outputs.values()), None)
        if first and (get_named_views := _get_named_weights(trial, first["weights"])):
            charts.append(
                make_weight_chart({"intercept": float(first["intercept"]), **get_named_views})
            )
        return charts

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.sgd_model.examples import generate_splits

        return generate_splits(like)
