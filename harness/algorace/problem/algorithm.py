"""The contract between a problem and the host."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from algorace.errors import InputError, format_unknown_name
from algorace.hookspecs import Factory
from algorace.problem.agreement import Output, Tolerance
from algorace.problem.settings import Params, Source
from algorace.problem.workload import ProblemWorkload
from algorace.problem.workspace import Workspace
from algorace.records import Chart, Quality
from algorace_worker.workload import Workload

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

MAX_EXAMPLE_SIZE = 40

Metrics = Mapping[str, float]
"""Numbers that describe a correct output, by name. They become the `metric.*` columns."""


@dataclass(frozen=True)
class Trial[InputsT, ParamsT: Params]:
    """The inputs and parameters on which one entry is run and validated."""

    inputs: InputsT
    """The value that the case's `Source.load` returned."""
    params: ParamsT
    """The entry's validated parameters."""


@dataclass(frozen=True)
class Example:
    """One small input for the conformance checks."""

    inputs: Any
    """A value of the type that the algorithm's sources return."""
    params: Mapping[str, Any]
    """The parameters, as a suite would write them."""


@dataclass(frozen=True)
class Phase:
    """One step of an algorithm that is timed separately, such as building an index or querying it.

    The phases run in order on one object. The object's construction is timed as part of the first
    phase.
    """

    name: str
    """The name in the results' `phase` column, and the key of its result in `Algorithm.output`."""
    call: Callable[[Any, Any], Any]
    """`call(instance, trial)` runs the step on the backend's object, and returns its result.

    A lazy result is completed inside the timer.
    """

    changes: bool
    """Whether the step modifies the object.

    If so, every timed call gets a new object that has been through the earlier phases.
    """


class Algorithm[InputsT, ParamsT: Params](ABC):
    """The definition of an algorithm: its inputs, its timed phases and its correctness checks.

    A subclass sets `name`, `params`, `phases` and one of `generators` and `readers`, and implements
    `perturb`. The other members have defaults. `algorace list` shows the first line of the
    subclass's docstring.
    """

    name: ClassVar[str]
    """The value of a benchmark's `algorithm` key, and of a hook's `algorithm` argument."""
    params: ClassVar[type[Params]]
    """The model that validates a benchmark's `params`."""
    phases: ClassVar[Sequence[Phase]]
    """The timed steps, in order."""
    generators: ClassVar[Mapping[str, type[Source]]] = {}
    """Sources chosen by `data: {generator: NAME}`."""
    readers: ClassVar[Mapping[str, type[Source]]] = {}
    """Sources chosen by the presence of a key, as in `data: {file: PATH}`."""
    tolerance: ClassVar[Tolerance] = Tolerance()
    """The tolerance of the default `compare`."""
    quality: ClassVar[Quality | None] = None
    """The metric that orders correct outputs, if they can be better or worse."""
    input_remedy: ClassVar[str] = "work on a copy"
    """The advice in the error for a backend that writes to its input."""

    runs_user_code: ClassVar[bool] = False
    """Whether sources and checks call user code, to which `measure`'s limits then apply."""
    target_loader: ClassVar[str | None] = None
    """A class in `algorace_worker` that loads a "file.py:name" entry without `algorace`."""
    protocol: ClassVar[type | None] = None
    """The `Protocol` of a backend's object. `algorace new backend` writes a starter from it."""

    def list_phases(self, params: Mapping[str, Any]) -> Sequence[Phase]:
        """List a case's phases. Override it if they depend on the parameters.

        Args:
            params: The validated parameters, in JSON form.

        Returns:
            The phases. The default is `phases`.
        """
        return self.phases

    def source(self, name: str) -> type[Source]:
        """Look up a data source.

        Args:
            name: A key of `generators` or `readers`.

        Returns:
            The source's class.
        """
        return {**self.generators, **self.readers}[name]

    def adapt(self, target: Any) -> Factory:
        """Convert the object that an entry names as "file.py:name" to a factory.

        Args:
            target: The imported function or class.

        Returns:
            A function from `params` to the object to time. The default is `target` itself.
        """
        return target

    def create_workload(self, factory: Factory, inputs: InputsT, params: ParamsT) -> Workload:
        """Create the object that a worker's timed loop calls. Few problems override it.

        Args:
            factory: The backend's factory.
            inputs: The case's inputs.
            params: The entry's parameters.

        Returns:
            By default, a workload that follows `phases`, `copies_inputs` and `output`.
        """
        return ProblemWorkload(self, factory, Trial(inputs, params))

    def make_rotation(self, inputs: InputsT, count: int) -> InputsT | None:
        """Generate more inputs for a very short call to cycle through.

        This defeats the CPU's branch predictor, and requires a workload that supports it.

        Args:
            inputs: The case's inputs.
            count: The maximum number of additional inputs.

        Returns:
            The additional inputs, or by default `None` for no rotation.
        """
        return None

    def copies_inputs(self, params: ParamsT) -> bool:
        """Decide whether each call gets its own deep copy of the inputs, which it may modify.

        Args:
            params: The entry's parameters.

        Returns:
            By default `False`: a backend that writes to its inputs is then an `error`.
        """
        return False

    def admit(self, trial: Trial[InputsT, ParamsT]) -> None:
        """Check that the parameters are valid for the inputs. It is called before any timing.

        Args:
            trial: The inputs and parameters.

        Raises:
            InputError: They are incompatible. The run ends with exit code 2.
        """
        return

    def output(
        self, instance: Any, results: Mapping[str, Any], trial: Trial[InputsT, ParamsT]
    ) -> Output:
        """Collect the values to validate. It runs in the worker, untimed, after the last phase.

        Equal results should serialize to equal bytes, because each distinct output is stored and
        validated.

        Args:
            instance: The backend's object.
            results: The return value of each phase's `call`, by phase name.
            trial: The inputs and parameters.

        Returns:
            Picklable values by name. The default is the `results` that are not `None`.
        """
        return {name: result for name, result in results.items() if result is not None}

    @abstractmethod
    def perturb(self, inputs: InputsT, rng: np.random.Generator, workspace: Workspace) -> InputsT:
        """Create another input of the same size, to detect a backend that caches its result.

        Change something that each phase reads, or a cache in that phase is not detected.

        Args:
            inputs: The case's inputs, which must not be modified.
            rng: A seeded generator.
            workspace: Scratch storage for large arrays.

        Returns:
            Inputs of the same shapes whose correct output is different.
        """

    def assess(self, trial: Trial[InputsT, ParamsT], output: Output) -> Metrics | None:
        """Validate an output without using any backend. The reference is validated too.

        Args:
            trial: The inputs and parameters.
            output: The output to validate.

        Returns:
            The output's metrics, or by default `None` if there are no independent checks.

        Raises:
            Mismatch: The output is incorrect.
        """
        return None

    def compare(self, trial: Trial[InputsT, ParamsT], expected: Output, actual: Output) -> float:
        """Compare an output with the reference's. The default uses `tolerance`.

        Args:
            trial: The inputs and parameters.
            expected: The reference's output.
            actual: The output to check.

        Returns:
            The deviation: 0 if the outputs are equal, and NaN if they agree by a test that gives no
            number.

        Raises:
            Mismatch: The outputs do not agree.
        """
        return self.tolerance.compare(expected, actual)

    def describe_difference(
        self, trial: Trial[InputsT, ParamsT], expected: Output, actual: Output
    ) -> str | None:
        """Describe a permitted difference, after `compare` has accepted an output.

        Args:
            trial: The inputs and parameters.
            expected: The reference's output.
            actual: The accepted output.

        Returns:
            Text for the row's message, or by default `None`.
        """
        return None

    def excuse(
        self, trial: Trial[InputsT, ParamsT], expected: Output, actual: Output
    ) -> str | None:
        """Decide whether a tie or a rounding error explains why `compare` raised `Mismatch`.

        Args:
            trial: The inputs and parameters.
            expected: The reference's output.
            actual: The output that differs.

        Returns:
            The reason, which makes the agreement `valid` if `check_floor` passes. The default,
            `None`, leaves the mismatch in place.
        """
        return None

    def check_floor(
        self, trial: Trial[InputsT, ParamsT], expected: Metrics, actual: Metrics
    ) -> None:
        """Check the minimum quality of an output that is allowed to differ from the reference's.

        It is called for an output that `excuse` or `own_method` has admitted.

        Args:
            trial: The inputs and parameters.
            expected: The reference's metrics.
            actual: The output's metrics.

        Raises:
            Mismatch: The quality is too low.
        """
        return

    def charts(
        self, trial: Trial[InputsT, ParamsT], outputs: Mapping[str, Output]
    ) -> Sequence[Chart]:
        """Describe the problem's own charts for a case.

        Args:
            trial: The inputs and parameters.
            outputs: The correct outputs, by label. Equal outputs appear once, with their labels
                joined by " = ".

        Returns:
            The charts. The default is none.
        """
        return ()

    def examples(self, like: Example | None) -> SearchStrategy[Example] | None:
        """Define the small inputs and edge cases of the conformance checks.

        The checks vary the memory layout of the arrays themselves.

        Args:
            like: A case of the suite that is being checked, or `None` without a suite.

        Returns:
            A Hypothesis strategy, or `None` to skip the checks. The default draws from the first
            generator at sizes from 1 to 40.
        """
        source = next(iter(self.generators.values()), None)
        if source is None:
            return None
        return self.small_examples(source, {}, like.params if like else {}, least=1)

    @staticmethod
    def small_examples(
        source: type[Source], data: Mapping[str, Any], params: Mapping[str, Any], least: int
    ) -> SearchStrategy[Example]:
        """Create a strategy that runs a generator with any seed, at sizes up to 40.

        Args:
            source: The generator. Sizes at which it raises are skipped.
            data: Its other settings.
            params: The parameters of every example.
            least: The minimum size.

        Returns:
            A Hypothesis strategy, for `examples`.
        """
        from hypothesis import reject
        from hypothesis import strategies as st

        def make_example(size: int, seed: int) -> Example:
            has_size = source.size_key in data or source.size_key in source.model_fields
            settings = {**data, "seed": seed} | ({source.size_key: size} if has_size else {})
            with tempfile.TemporaryDirectory(prefix="algorace-") as directory:
                try:
                    inputs = source.model_validate(settings).load(Workspace(Path(directory)))
                except Exception:
                    reject()
            return Example(inputs, params)

        return st.builds(make_example, st.integers(least, MAX_EXAMPLE_SIZE), st.integers(0, 2**32))


@dataclass(frozen=True)
class Problem:
    """A named group of algorithms, which the `algorace_problem` hook returns."""

    name: str
    """The value of a benchmark's `problem` key, and the name of the hook that backends implement.
    """

    algorithms: Sequence[Algorithm[Any, Any]]
    """An instance of each algorithm."""

    def algorithm(self, name: str) -> Algorithm[Any, Any]:
        """Look up an algorithm.

        Args:
            name: The algorithm's name.

        Returns:
            The algorithm.

        Raises:
            InputError: The problem has no algorithm of that name.
        """
        for algorithm in self.algorithms:
            if algorithm.name == name:
                return algorithm
        raise InputError(
            format_unknown_name("algorithm", name, (known.name for known in self.algorithms))
        )
