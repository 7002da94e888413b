"""Searching for the smallest input on which a backend is incorrect."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable

from algorace.problem import Example
from algorace.records import Standing
from algorace.validation.differential import LAYOUTS, DifferentialTest, Layout


@dataclass(frozen=True)
class Counterexample:
    example: Example
    layout: Layout
    standing: Standing


@dataclass(frozen=True)
class SearchResult:
    passed_count: int
    failure: Counterexample | None
    skip_reason: str
    """The message of the last example that was skipped."""


class _CounterexampleFound(Exception):
    pass


def find_counterexample(
    test: DifferentialTest,
    examples: st.SearchStrategy[Example],
    count: int,
    on_example: Callable[[Example, Layout], None] = lambda *_: None,
) -> SearchResult:
    """Run `count` deterministic examples, and shrink the first failure with Hypothesis."""
    passed_count, failure, skip_reason = 0, None, ""

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(examples, st.sampled_from(LAYOUTS))
    def run_example(example: Example, layout: Layout) -> None:
        nonlocal passed_count, failure, skip_reason
        on_example(example, layout)
        standing = test.run_example(example, layout)
        if standing.status == "ok":
            passed_count += 1
        elif standing.status == "skipped":
            skip_reason = standing.message
        else:
            failure = Counterexample(example, layout, standing)
            raise _CounterexampleFound

    # Hypothesis raises `Flaky` for an intermittent failure, which still counts as a failure.
    with contextlib.suppress(_CounterexampleFound, Flaky, Unsatisfiable):
        run_example()
    return SearchResult(passed_count, failure, skip_reason)
