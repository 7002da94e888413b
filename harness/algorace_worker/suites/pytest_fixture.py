"""The `benchmark` fixture, with the interface of pytest-benchmark's and pytest-codspeed's."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from algorace_worker.errors import PluginError
from algorace_worker.phases import ORIGINAL_CLOCKS
from algorace_worker.suites.workload import ArgumentTuple, SuiteCall


@dataclass
class BenchmarkRequest:
    """What a test asks its fixture to time. The fields are the parameters of `pedantic`."""

    target: Callable[..., Any]
    args: ArgumentTuple = ()
    kwargs: Mapping[str, Any] | None = None
    setup: Callable[[], Any] | None = None
    teardown: Callable[..., Any] | None = None
    rounds: int | None = 1
    """`None` if the test did not use `pedantic`."""
    warmup_rounds: int = 0
    iterations: int = 1
    _pending: list[tuple[ArgumentTuple, Mapping[str, Any]]] = field(default_factory=list)
    """The arguments of the round that has been set up and not yet torn down."""

    @property
    def is_single_use(self) -> bool:
        """Whether the test allows one call only, which may then use its arguments up."""
        has_hooks = self.setup or self.teardown
        return (self.rounds, self.warmup_rounds, self.iterations) == (1, 0, 1) and not has_hooks

    def finish_round(self) -> None:
        if self._pending and self.teardown:
            args, kwargs = self._pending.pop()
            self.teardown(*args, **kwargs)

    def start_round(self) -> tuple[ArgumentTuple, Mapping[str, Any]]:
        self.finish_round()
        returned = self.setup() if self.setup else None
        if returned and (self.args or self.kwargs):
            raise TypeError("`pedantic` takes `args` and `kwargs`, or a `setup` that returns them")
        args, kwargs = returned or (self.args, self.kwargs)
        self._pending[:] = [(tuple(args), kwargs or {})]
        return self._pending[0]

    def run_as_written(self) -> tuple[Any, list[float]]:
        """Make the calls that `pedantic` names, or else one. Returns the result and the times."""
        times = []
        for _ in range(self.warmup_rounds + (self.rounds or 1)):
            args, kwargs = self.start_round()
            start = ORIGINAL_CLOCKS[0]()
            for _ in range(self.iterations):
                result = self.target(*args, **kwargs)
            times.append((ORIGINAL_CLOCKS[0]() - start) / self.iterations)
        if self.iterations > 1:
            # pytest-benchmark takes the result from one more call.
            args, kwargs = self.start_round()
            result = self.target(*args, **kwargs)
        self.finish_round()
        return result, times

    def make_call(self) -> SuiteCall:
        if not (self.setup or self.teardown):
            bound = functools.partial(self.target, **self.kwargs) if self.kwargs else self.target
            return SuiteCall(bound, tuple(self.args))
        target = self.target
        return SuiteCall(lambda args, kwargs: target(*args, **kwargs), prepare=self.start_round)


class _Statistics(SimpleNamespace):
    """Tests read these as `stats["mean"]` or as `stats.stats.mean`."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def stats(self) -> _Statistics:
        return self


def summarize_times(times: list[float]) -> _Statistics:
    mean = statistics.fmean(times)
    return _Statistics(
        min=min(times),
        max=max(times),
        mean=mean,
        median=statistics.median(times),
        stddev=statistics.pstdev(times),
        total=sum(times),
        rounds=len(times),
        ops=1 / mean if mean else 0.0,
        data=times,
    )


class BenchmarkFixture:
    enabled, disabled = True, False

    def __init__(self, node: Any, handle: Callable[[BenchmarkFixture, BenchmarkRequest], Any]):
        marker, callspec = node.get_closest_marker("benchmark"), getattr(node, "callspec", None)
        self.name, self.fullname = node.name, node.nodeid
        self.param, self.params = getattr(callspec, "id", None), getattr(callspec, "params", None)
        self.group = marker.kwargs.get("group") if marker else None
        self.extra_info: dict[str, Any] = {}
        self.stats: _Statistics | None = None
        self._handle, self._is_used = handle, False

    def _submit(self, request: BenchmarkRequest) -> Any:
        if self._is_used:
            raise PluginError("a test can use the `benchmark` fixture only once")
        self._is_used = True
        return self._handle(self, request)

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._submit(BenchmarkRequest(target, args, kwargs, rounds=None))

    def pedantic(self, *args: Any, **kwargs: Any) -> Any:
        return self._submit(BenchmarkRequest(*args, **kwargs))

    def weave(self, *args: Any, **kwargs: Any) -> None:
        raise PluginError("`benchmark.weave` and `benchmark.patch` are not supported")

    patch = weave
