"""The gnn_layer problem's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algorace.problem import Chart, Output

MAX_POINTS = 50


def make_loss_chart(outputs: Mapping[str, Output]) -> Chart:
    table: dict[str, list[Any]] = {"epoch": [], "training loss": [], "backend": []}
    for label, output in outputs.items():
        losses = output["losses"]
        epochs = np.unique(np.linspace(0, len(losses) - 1, MAX_POINTS).astype(int))
        table["epoch"] += (epochs + 1).tolist()
        table["training loss"] += losses[epochs].tolist()
        table["backend"] += [label] * len(epochs)
    return Chart("Loss during training", "line", table, "epoch", "training loss", hue="backend")
