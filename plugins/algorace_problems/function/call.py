"""Calling a function: its other inputs, and what counts as the same answer."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.hookspecs import Factory
from algorace.problem import (
    Algorithm,
    Example,
    Mismatch,
    Output,
    Phase,
    Source,
    Trial,
    Workspace,
    checksum,
)
from algorace_problems.function.comparison import NoiseTrees, compare_trees
from algorace_problems.function.data import UserGenerator
from algorace_problems.function.params import CallParams
from algorace_worker.arguments import Arguments, build_arguments
from algorace_worker.classes import create_function_workload
from algorace_worker.functions import Answer, FunctionWorkload, Noise
from algorace_worker.loader import load_target
from algorace_worker.normalize import normalize
from algorace_worker.redaction import redact_text

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

CallTrial = Trial[Arguments, CallParams]
MAX_ROTATION_GENERATION_SECONDS = 0.1
NO_NOISE = Noise([], 0.0, 0.0), Noise([], 0.0, 0.0)


def _call(function: Any, trial: CallTrial) -> Any:
    return function(*trial.inputs.values)


def _are_equal(values: object, other_values: object) -> bool:
    try:
        return checksum(values) == checksum(other_values)
    except Exception:
        return False  # Arguments that cannot be pickled have no checksum.


class Call(Algorithm[Arguments, CallParams]):
    """Your own functions, on the same arguments. The first is the reference."""

    name = "call"
    params = CallParams
    phases = (Phase("call", _call, changes=False),)
    readers: ClassVar[Mapping[str, type[Source]]] = {"generator": UserGenerator}
    runs_user_code = True
    target_loader = "algorace_worker.function_loader:FunctionLoader"
    _probe_counter = itertools.count()

    def list_phases(self, params: Mapping[str, Any]) -> Sequence[Phase]:
        return [
            Phase(name, _call, changes=True) for name in params.get("phases") or ()
        ] or self.phases

    def adapt(self, target: Any) -> Factory:
        return lambda params: target

    def create_workload(
        self, factory: Factory, inputs: Arguments, params: CallParams
    ) -> FunctionWorkload:
        return create_function_workload(factory(params), inputs, params.model_dump(mode="json"))

    def perturb(
        self, inputs: Arguments, rng: np.random.Generator, workspace: Workspace
    ) -> Arguments:
        recipe = inputs.recipe | {"seed": int(rng.integers(2**62))}
        if inputs.values is None and workspace.is_for_environments:
            return Arguments(None, recipe)
        values, size = build_arguments(recipe), recipe.get("n")
        if isinstance(size, int) and size > 1 and _are_equal(values, inputs.values):
            # The generator ignores its rng, so only another size can show a cache. Each probe
            # needs one that no process has seen.
            smaller = recipe | {"n": size - 1 - next(self._probe_counter) % min(size - 1, 8)}
            with contextlib.suppress(Exception):
                return Arguments(build_arguments(smaller), smaller, only_for_timing=True)
        return Arguments(values, recipe)

    def make_rotation(self, inputs: Arguments, count: int) -> Arguments | None:
        if inputs.values is None:
            return None
        seeds = np.random.default_rng([inputs.recipe["seed"], 0x707A7E]).integers(2**32, size=count)
        rotation, deadline = [], time.process_time() + MAX_ROTATION_GENERATION_SECONDS
        try:
            for seed in seeds.tolist():
                rotation.append(build_arguments(inputs.recipe | {"seed": seed}))
                if len(rotation) == 1 and _are_equal(rotation[0], inputs.values):
                    return None
                if time.process_time() > deadline:
                    break
        except Exception:
            return None  # The user asked for one seed, and the generator need not take others.
        return Arguments(tuple(rotation), inputs.recipe, is_rotation=True)

    def compare(self, trial: CallTrial, expected: Output, got: Output) -> float:
        params, deviations = trial.params, [0.0]
        for expected_answer, answer, noise in _pair_answers(params, expected, got):
            if params.compare:
                deviations.append(_run_user_compare(params.compare, expected_answer, answer))
            else:
                deviations.append(_compare_part("result", expected_answer, answer, noise, params))
            if params.check_arguments and expected_answer.arguments and answer.arguments:
                deviations.append(
                    _compare_part("arguments", expected_answer, answer, noise, params)
                )
        return math.nan if any(map(math.isnan, deviations)) else max(deviations)

    def describe_difference(self, trial: CallTrial, expected: Output, got: Output) -> str | None:
        for expected_answer, answer, noise in _pair_answers(trial.params, expected, got):
            try:
                if expected_answer.arguments and answer.arguments:
                    _compare_part(
                        "arguments", expected_answer, answer, noise or NO_NOISE, trial.params
                    )
            except Mismatch as difference:
                return (
                    "returns the same value as the reference, but leaves its arguments different, "
                    f"at {difference}; `check_arguments` makes that a disagreement"
                )
        return None

    def examples(self, like: Example | None) -> SearchStrategy[Example] | None:
        """The user's own generator, at small sizes."""
        if like is None:
            return None
        return self.small_examples(UserGenerator, like.inputs.recipe, like.params, least=0)


def _pair_answers(
    params: CallParams, expected: Output, actual: Output
) -> Iterator[tuple[Answer, Answer, tuple[Noise, Noise] | None]]:
    """The two answers on each input, and both functions' noise there once it has been measured."""
    no_answer = [Answer(None if params.compare else normalize(None))]
    pairs = zip(expected.get("answers", no_answer), actual.get("answers", no_answer), strict=False)
    has_noise = "noise" in expected and "noise" in actual
    for index, (expected_answer, answer) in enumerate(pairs):
        noise = (expected["noise"][index], actual["noise"][index]) if has_noise else None
        yield expected_answer, answer, noise


def _compare_part(
    part: str,
    expected: Answer,
    actual: Answer,
    noise: tuple[Noise, Noise] | None,
    params: CallParams,
) -> float:
    """`part` is the field of `Answer` to compare."""
    noise_trees = noise and NoiseTrees(
        [getattr(answer, part) for answer in noise[0].answers if getattr(answer, part)],
        [getattr(answer, part) for answer in noise[1].answers if getattr(answer, part)],
        noise[0].argument_epsilon,
        noise[0].argument_magnitude,
    )
    trees = getattr(expected, part), getattr(actual, part)
    return compare_trees(part, *trees, params.tolerance, noise_trees)


def _run_user_compare(target: str, expected: Answer, actual: Answer) -> float:
    """A comparison may return a truth value, or assert as `numpy.testing` does."""
    try:
        agrees = load_target(target)(expected.result, actual.result)
    except AssertionError as error:
        message = " ".join(redact_text(str(error)).split())
        raise Mismatch("result", "your comparison to pass", message) from None
    if agrees is not None and not np.all(agrees):
        raise Mismatch("result, by your comparison", repr(expected.result), repr(actual.result))
    return math.nan
