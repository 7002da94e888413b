"""The conformance check of one algorithm of one backend, with its reproduction script."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from algorace.errors import Unsupported
from algorace.hookspecs import Factory
from algorace.plugins.backends import LoadedBackend
from algorace.plugins.registry import load_algorithm
from algorace.problem import Example
from algorace.records import Backend, Standing
from algorace.validation.differential import DifferentialTest, Layout
from algorace.validation.protocol import ConformanceResult
from algorace.validation.reproduction import make_reproduction_script
from algorace.validation.search import find_counterexample


@dataclass(frozen=True)
class ConformanceCheck:
    problem: str
    algorithm: str
    backend: Backend
    reference: Backend | None

    def _get_factory(self, backend: Backend) -> Factory | None:
        # A problem in a file must be loaded before a plugin can implement its hook.
        load_algorithm(self.problem, self.algorithm)
        return LoadedBackend(backend).get_factory(self.problem, self.algorithm)

    def make_test(
        self, scratch_directory: Path, before_call: Callable[[], None] = lambda: None
    ) -> DifferentialTest:
        candidate = self._get_factory(self.backend)
        if candidate is None:
            raise Unsupported(f"{self.backend.name} does not offer {self.algorithm}")
        reference_backend = self.reference if self.reference != self.backend else None
        reference = self._get_factory(reference_backend) if reference_backend else None
        return DifferentialTest(
            self.problem, self.algorithm, candidate, reference, scratch_directory, before_call
        )

    def run_examples(
        self,
        count: int,
        like: Example | None = None,
        before_call: Callable[[], None] = lambda: None,
        on_script: Callable[[str], None] | None = None,
    ) -> ConformanceResult:
        """`on_script` receives each example's script before it runs, in case the process dies."""
        examples = load_algorithm(self.problem, self.algorithm).examples(like)
        if examples is None:
            return ConformanceResult(Standing("skipped", f"{self.algorithm} has no examples"))
        make_script = partial(
            make_reproduction_script, self.problem, self.algorithm, self.backend, self.reference
        )

        def report_script(example: Example, layout: Layout) -> None:
            if on_script:
                on_script(make_script(example, layout, "the process died or hung"))

        with tempfile.TemporaryDirectory(prefix="algorace-") as scratch_directory:
            result = find_counterexample(
                self.make_test(Path(scratch_directory), before_call), examples, count, report_script
            )
        if failure := result.failure:
            text = make_script(failure.example, failure.layout, failure.standing.message)
            return ConformanceResult(failure.standing, result.passed_count, text)
        return ConformanceResult(
            Standing() if result.passed_count else Standing("skipped", result.skip_reason),
            result.passed_count,
        )
