"""The filters in PyTorch: autograd through a loop over time, with all else taken out of it."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import linear, mse_loss

from algorace_problems.sgd_model.cells import Cell, compute_learning_rate
from algorace_problems.sgd_model.params import FilterParams, make_divergence_error


class Filter:
    """It computes in float32 on float32 observations, and otherwise in float64."""

    def __init__(self, params: FilterParams) -> None:
        torch.set_num_threads(params.threads)
        self._params = params

    def _to_time_major(self, trajectories: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(np.array(trajectories.transpose(1, 0, 2), self._dtype, order="C"))

    def _forward(self, observations: torch.Tensor) -> torch.Tensor:
        w = self._weights
        recurrent, second = w["A"].T, w["W"].T if "W" in w else None
        state, states = observations.new_zeros(observations.shape[1], len(recurrent)), []
        for drive in linear(observations, w["B"], w.get("a")).unbind():
            state = torch.addmm(drive, state, recurrent)
            if second is not None:
                state = torch.addmm(w["w"], state.relu_(), second)
            states.append(state)
        stacked = torch.stack(states)
        return linear(stacked, w["C"], w.get("c")) if "C" in w else stacked

    def fit(self, X: NDArray[Any], y: NDArray[Any] | None = None) -> None:
        params = self._params
        self._dtype = np.float32 if X.dtype == np.float32 else np.float64
        cell, observations = Cell.of(params, X, y), self._to_time_major(X)
        targets = observations if y is None or cell.readout else self._to_time_major(y)
        self._weights = {
            name: torch.tensor(part, requires_grad=True)
            for name, part in cell.get_named_views(
                cell.make_initial_weights(params.seed).astype(self._dtype)
            ).items()
        }
        tensors = list(self._weights.values())
        kind = torch.optim.Adam if params.optimiser == "adam" else torch.optim.SGD
        optimiser = kind(tensors, lr=params.learning_rate, fused=True)
        inputs = torch.split(observations[:-1], params.batch_size, 1)
        batches = list(zip(inputs, torch.split(targets[1:], params.batch_size, 1), strict=True))
        for epoch in range(params.epochs):
            optimiser.param_groups[0]["lr"] = compute_learning_rate(params, epoch)
            for batch, expected in batches:
                optimiser.zero_grad()
                loss = mse_loss(self._forward(batch), expected)
                if not math.isfinite(loss.item()):
                    raise make_divergence_error(params.learning_rate)
                torch.autograd.backward(loss)
                if params.clip:
                    _clip(tensors, params.clip)
                optimiser.step()
        self.weights = {name: part.detach().numpy() for name, part in self._weights.items()}

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        with torch.inference_mode():
            return self._forward(self._to_time_major(X)).numpy().transpose(1, 0, 2)


def _clip(tensors: list[torch.Tensor], limit: float) -> None:
    """`clip_grad_norm_` adds 1e-6 to the norm, which would make this another rule."""
    gradients = [tensor.grad for tensor in tensors if tensor.grad is not None]
    if (length := torch.nn.utils.get_total_norm(gradients).item()) > limit:
        for gradient in gradients:
            gradient *= limit / length


class Rnn(Filter):
    # In float32 a unit near zero can switch the other way, and training then takes another path.
    own_method = True


Kalman = Filter
