"""The base class of the four clusterers: their phase, sources, outputs and chart."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.errors import InputError
from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Output,
    Phase,
    Source,
    Trial,
    Workspace,
    as_numbers,
    expect_all,
)
from algorace_problems.clusterer.charts import make_scatter_charts
from algorace_problems.clusterer.data import Blobs, Rings, ThreeGaussians
from algorace_problems.clusterer.dataset import Dataset
from algorace_problems.clusterer.files import PointFile
from algorace_problems.clusterer.params import MAX_MAGNITUDE, ClusterParams
from algorace_problems.clusterer.partitions import compute_error_rate
from algorace_problems.clusterer.replay import CenteredPoints
from algorace_problems.clusterer.validation import (
    Floats,
    as_weights,
    check_graph,
    check_shape,
    is_graph,
)
from algorace_problems.matrices import describe_invalid_value

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def _fit_model(model: Any, trial: Trial[Dataset, Any]) -> None:
    data = trial.inputs
    if data.weights is None:
        model.fit(data.points)
    else:
        model.fit(data.points, data.weights)
    # Include lazily computed results in the timing.
    for name in ("labels", "centers", "cost"):
        getattr(model, name, None)


def _center_points(data: Dataset, _key: None) -> CenteredPoints:
    return CenteredPoints(data.points, data.point_weights)


def get_centered_points(data: Dataset) -> CenteredPoints:
    return data.compute_cached(_center_points, None)


def get_finite_array(output: Output, name: str, shape: tuple[int, ...]) -> Floats:
    values = as_numbers(name, output[name], shape).astype(np.float64)
    expect_all(name, np.isfinite(values), "a finite number", values)
    return values


def compute_label_metrics(data: Dataset, labels: Any) -> dict[str, float]:
    return (
        {} if data.true_labels is None else {"error": compute_error_rate(labels, data.true_labels)}
    )


def expect_close(location: str, expected: Any, actual: Any, scale: Any, limit: Any) -> float:
    """Return the largest difference over `scale`. Raises `Mismatch` if one exceeds `limit`."""
    differences = np.abs(np.asarray(expected, np.float64) - actual)
    expect_all(location, differences <= limit, expected, actual)
    return float((differences / np.where(scale, scale, 1)).max())


class Clusterer[ParamsT: ClusterParams](Algorithm[Dataset, ParamsT]):
    phases = (Phase("fit", _fit_model, changes=True),)
    generators: ClassVar[Mapping[str, type[Source]]] = {
        "blobs": Blobs,
        "three_gaussians": ThreeGaussians,
        "rings": Rings,
    }
    readers: ClassVar[Mapping[str, type[Source]]] = {"file": PointFile}
    output_names: ClassVar[tuple[str, ...]] = ("labels", "centers", "cost")

    def admit(self, trial: Trial[Dataset, ParamsT]) -> None:
        data = trial.inputs
        if is_graph(data.points):
            check_graph(data.points)
        elif description := describe_invalid_value(data.points, MAX_MAGNITUDE):
            raise InputError(f"points: {description}")
        check_shape(trial.params, data.points.shape)
        as_weights(data.weights, len(data))

    def output(
        self, instance: Any, results: Mapping[str, Any], trial: Trial[Dataset, ParamsT]
    ) -> Output:
        return {name: np.array(getattr(instance, name)) for name in self.output_names}

    def perturb(self, inputs: Dataset, rng: np.random.Generator, workspace: Workspace) -> Dataset:
        return inputs.perturb(rng)

    def charts(
        self, trial: Trial[Dataset, ParamsT], outputs: Mapping[str, Output]
    ) -> Sequence[Chart]:
        labels = {name: output["labels"] for name, output in outputs.items()}
        return () if is_graph(trial.inputs.points) else make_scatter_charts(trial.inputs, labels)

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.clusterer.examples import generate_clusterings

        return generate_clusterings(self.name, like)
