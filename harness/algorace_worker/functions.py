"""The workload of the `function` problem, which needs nothing from the host's package."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle

from algorace_worker.arguments import Arguments, build_arguments
from algorace_worker.errors import PluginError
from algorace_worker.loader import load_callable
from algorace_worker.materialize import materialize
from algorace_worker.normalize import NotComparableError, normalize
from algorace_worker.perturbation import Perturbation
from algorace_worker.serialization import Copier, checksum
from algorace_worker.tree import Tree
from algorace_worker.workload import PhaseSpec

NOISE_RUN_COUNT = 4
MAX_CHECKED_ROTATION_INPUTS = 32
MAX_REPEATED_SETUP_SECONDS = 2.0

ArgumentTuple = tuple[Any, ...]


@dataclass(frozen=True)
class Implementation:
    function: Callable[..., Any]
    setup: Callable[..., Any] | None = None
    postprocess: Callable[[Any], Any] | None = None


def load_implementation(target: str, setup: str | None, postprocess: str | None) -> Implementation:
    hooks = (load_callable(hook) if hook else None for hook in (setup, postprocess))
    return Implementation(load_callable(target), *hooks)


@dataclass(frozen=True)
class Answer:
    """What one call produced."""

    result: Any
    """A `Tree`, or the real object if the user compares results."""
    arguments: Tree | None = None
    """With `fresh`, the arguments after a call that also returned a value."""


@dataclass(frozen=True)
class Noise:
    """A function's answers on arguments that differ only by rounding."""

    answers: list[Answer]
    argument_epsilon: float
    argument_magnitude: float


def _holds_iterator(value: Any, depth: int = 2) -> bool:
    if type(value) in (tuple, list, dict) and depth:
        items = value.values() if isinstance(value, dict) else value
        return any(_holds_iterator(item, depth - 1) for item in itertools.islice(items, 100))
    return isinstance(value, Iterator)


def take_snapshot(value: Any) -> Any:
    """A copy that the next call cannot change, as it could a reused output buffer."""
    return cloudpickle.loads(cloudpickle.dumps(value))


def _copy_if_possible(value: Any) -> Any:
    """`postprocess` may change a result in place, and the same result may be checked twice."""
    try:
        return take_snapshot(value)
    except Exception:
        return value


class FunctionWorkload:
    phases: Sequence[PhaseSpec] = (PhaseSpec("call", mutates=False),)
    own_method = prepares_each_call = returns_seconds = False
    input_remedy = "set `fresh` to give each call a copy"

    def __init__(
        self, implementation: Implementation, arguments: Arguments, params: Mapping[str, Any]
    ) -> None:
        self._implementation, self._function = implementation, implementation.function
        self._recipe, self._params = arguments.recipe, params
        self.hook_seconds: dict[str, float] = {}
        """The least time that each of the implementation's hooks has taken."""
        self._only_for_timing = arguments.only_for_timing
        self._is_rebuilt = arguments.values is None
        values = build_arguments(self._recipe) if self._is_rebuilt else arguments.values
        # The first call would exhaust an iterator, so every call needs its own.
        self._copies_arguments = params["fresh"] or _holds_iterator(values)
        self._primary_source = self._make_source(values)
        if implementation.setup and not self._copies_arguments:
            self._copies_arguments = _holds_iterator(self._primary_source())
            # The second time leaves out what `setup` imports or compiles on its first call.
            if self._copies_arguments or self.hook_seconds["setup"] < MAX_REPEATED_SETUP_SECONDS:
                self._primary_source = self._make_source(values)
        self._last_primary: ArgumentTuple | None = None
        self._shared_values = [values if self._copies_arguments else self._primary_source()]
        self._sources: Iterator[Callable[[], ArgumentTuple]] = itertools.repeat(
            self._primary_source
        )
        self._rotation: Iterator[ArgumentTuple] = itertools.repeat(self._shared_values[0])

    def _run_hook(self, name: str, *arguments: Any) -> Any:
        start = time.perf_counter()
        result = getattr(self._implementation, name)(*arguments)
        seconds = time.perf_counter() - start
        self.hook_seconds[name] = min(seconds, self.hook_seconds.get(name, seconds))
        return result

    def _set_up(self, values: ArgumentTuple) -> ArgumentTuple:
        if self._implementation.setup is None:
            return values
        converted = self._run_hook("setup", *values)
        return converted if isinstance(converted, tuple) else (converted,)

    def _make_copier(self, values: ArgumentTuple) -> Callable[[], ArgumentTuple]:
        if self._is_rebuilt:
            return functools.partial(build_arguments, self._recipe)
        return Copier(values).make_copy

    def _make_source(self, values: ArgumentTuple) -> Callable[[], ArgumentTuple]:
        if self._copies_arguments:
            make_copy = self._make_copier(values)
            return lambda: self._set_up(make_copy())
        if self._implementation.setup:
            # It may change what it gets, and it may run again.
            values = self._set_up(self._make_copier(values)())
        return lambda: values

    def set_rotation(self, rotation: Arguments, start_index: int) -> None:
        """From now on, consecutive timed calls get different arguments."""
        sources = [self._primary_source, *map(self._make_source, rotation.values)]
        self._shared_values[1:] = (
            rotation.values if self._copies_arguments else [s() for s in sources[1:]]
        )
        start_index %= len(sources)
        self._sources = itertools.cycle(sources[start_index:] + sources[:start_index])
        self._rotation = itertools.cycle(
            self._shared_values[start_index:] + self._shared_values[:start_index]
        )

    def create_instance(self) -> Any:
        return None

    def get_call(self, phase_index: int) -> Callable[..., Any]:
        if not self._only_for_timing:
            return self._function

        def call_and_ignore_errors(*arguments: Any) -> None:
            with contextlib.suppress(Exception):
                materialize(self._function(*arguments))

        return call_and_ignore_errors

    def make_arguments(self, instance: Any, count: int) -> list[ArgumentTuple]:
        if not self._copies_arguments:
            return list(itertools.islice(self._rotation, count))
        if len(self._shared_values) == 1:
            return [self.make_primary_arguments(None) for _ in range(count)]
        return [source() for source in itertools.islice(self._sources, count)]

    def make_primary_arguments(self, instance: Any) -> ArgumentTuple:
        self._last_primary = self._primary_source()
        return self._last_primary

    def is_primary(self, arguments: ArgumentTuple) -> bool:
        return arguments is self._last_primary or arguments is self._shared_values[0]

    def compute_checksum(self) -> str:
        if self._copies_arguments:
            return ""
        if not (self._is_rebuilt or self._implementation.setup):
            return checksum(self._shared_values)
        digests = []
        for value in self._shared_values[0]:
            with contextlib.suppress(Exception):
                digests.append(checksum(value))
        return "".join(digests)

    def gather_output(self, results: Mapping[str, Any], arguments: ArgumentTuple) -> dict[str, Any]:
        answer = self._make_answer(results["call"], arguments)
        return {} if answer is None or self._only_for_timing else {"answers": [answer]}

    def _make_answer(self, result: Any, arguments: ArgumentTuple) -> Answer | None:
        arguments_tree = None
        if self._params["fresh"] and result is None and not self._params.get("phases"):
            result = arguments[0] if len(arguments) == 1 else arguments
        elif self._params["fresh"] and not self._implementation.setup:
            try:
                arguments_tree = normalize(arguments)
            except NotComparableError:
                if self._params["check_arguments"]:
                    raise
        if result is not None and self._implementation.postprocess:
            result = materialize(self._run_hook("postprocess", _copy_if_possible(result)))
        if result is None:
            return None
        if not self._params["compare"]:
            return Answer(normalize(result), arguments_tree)
        try:
            return Answer(take_snapshot(result), arguments_tree)
        except Exception as error:
            raise PluginError(
                f"returned a {type(result).__qualname__}, which cannot be sent to `compare` "
                f"in another process: {error}"
            ) from error

    def _compute_answer(self, arguments: ArgumentTuple) -> Answer:
        answer = self._make_answer(materialize(self._function(*arguments)), arguments)
        return take_snapshot(answer or Answer(None if self._params["compare"] else normalize(None)))

    def run_rotation(self, rotation: Arguments) -> dict[str, Any]:
        """Call the function on every input of `rotation`, and return the first answers."""
        answers = []
        for index, values in enumerate(rotation.values):
            arguments = self._make_source(values)()
            if index < MAX_CHECKED_ROTATION_INPUTS:
                answers.append(self._compute_answer(arguments))
            else:
                materialize(self._function(*arguments))
        return {"answers": answers}

    def measure_noise(self, inputs: Arguments) -> list[Noise]:
        """One `Noise` for each answer that the function gives on `inputs`."""
        if inputs.is_rotation:
            return list(map(self._measure_noise, inputs.values[:MAX_CHECKED_ROTATION_INPUTS]))
        return [self._measure_noise(inputs.values or build_arguments(inputs.recipe))]

    def _measure_noise(self, values: ArgumentTuple) -> Noise:
        answers, epsilon, magnitude = [], 0.0, 0.0
        for seed in range(NOISE_RUN_COUNT):
            # The arguments may not be picklable, and a function may reject perturbed ones.
            with contextlib.suppress(Exception):
                perturbation = Perturbation(values, seed)
                epsilon, magnitude = perturbation.epsilon, perturbation.magnitude
                answers.append(self._compute_answer(self._set_up(perturbation.values)))
        return Noise(answers, epsilon, magnitude)
