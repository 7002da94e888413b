"""Finding the commits at which benchmarks changed.

The search depends only on the results of its races, so running it again replays the stored ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from algorace.analysis.statistics import Estimate, decide_verdict
from algorace.history.racing import CommitRacer, Race, list_rows
from algorace.records import Commit, RowKey

PROBE_PRECISION_FRACTION = 0.75
"""Of a segment's change. The interval of its unchanged half then ends well short of that change."""
MAX_PROBE_PRECISION = 0.2
MIN_EXPLAINED_FRACTION = 0.5

CHANGE_KINDS = ("slower", "faster", "wrong", "broken")


@dataclass(frozen=True)
class Step:
    """A change between two commits that was confirmed in a race of its own."""

    row: RowKey
    kind: str
    parent: Commit
    candidates: tuple[Commit, ...]
    """One commit, unless those before the last could not be measured."""
    speedup: Estimate | None
    message: str = ""
    """The function that explains it, or the failure."""


@dataclass
class Outcome:
    """What the search found for one row."""

    row: RowKey
    precision: float
    speedup: Estimate | None
    """Between the ends of the range."""
    verdict: str
    """One of `CHANGE_KINDS`, or why there was no search."""
    message: str = ""
    steps: list[Step] = field(default_factory=list)
    skipped_indexes: set[int] = field(default_factory=set)

    def compute_explained_fraction(self, steps: Sequence[Step]) -> float | None:
        """As logarithms, so that the fractions of several steps add up."""
        if self.speedup is None:
            return None
        return sum(step.speedup.center for step in steps if step.speedup) / self.speedup.center


@dataclass(frozen=True)
class _Segment:
    """Indexes of commits between which a row seems to change."""

    outcome: Outcome
    low: int
    high: int
    size: float
    """The absolute log ratio. It is infinite for a row that becomes wrong or broken."""
    is_fallback: bool = False
    """It seems not to change, but noise may have hidden its parent segment's change."""

    @property
    def is_needed(self) -> bool:
        explained = self.outcome.compute_explained_fraction(self.outcome.steps)
        return not self.is_fallback or (explained or 0.0) < MIN_EXPLAINED_FRACTION

    def choose_probe(self) -> int | None:
        indexes = set(range(self.low + 1, self.high)) - self.outcome.skipped_indexes
        return min(sorted(indexes), key=lambda i: abs(2 * i - self.low - self.high), default=None)


def classify_change(race: Race, row: RowKey, old: Commit, new: Commit, precision: float) -> str:
    """One of `CHANGE_KINDS`, another verdict, or "not run" if `old` is not `ok`."""
    if speedup := race.estimate_speedup(row, old, new):
        return decide_verdict(speedup, precision)
    if race.get_standing(row, old).status != "ok":
        return "not run"
    return "wrong" if race.get_standing(row, new).status in ("disagrees", "suspect") else "broken"


class Bisection:
    def __init__(
        self,
        racer: CommitRacer,
        commits: Sequence[Commit],
        max_steps: int,
        on_change: Callable[[Bisection], None],
    ) -> None:
        self._racer, self.commits, self._max_steps = racer, commits, max_steps
        self._on_change = on_change
        self.outcomes: list[Outcome] = []
        self._segments: list[_Segment] = []

    @property
    def steps(self) -> list[Step]:
        """Largest first."""
        steps = (step for outcome in self.outcomes for step in outcome.steps)
        return sorted(steps, key=lambda s: -abs(s.speedup.center) if s.speedup else -math.inf)

    def find_steps(self) -> None:
        self._compare_ends()
        while segments := [
            s for s in self._segments if s.is_needed and len(s.outcome.steps) < self._max_steps
        ]:
            self._on_change(self)
            largest = max(segments, key=lambda segment: (not segment.is_fallback, segment.size))
            # Rows that need the same commits share one race.
            key = largest.low, largest.high, largest.choose_probe()
            batch = [s for s in segments if (s.low, s.high, s.choose_probe()) == key]
            self._segments = [s for s in segments if not any(s is other for other in batch)]
            if key[2] is None:
                self._confirm_steps(batch)
            else:
                self._split_segments(batch, key[2])

    def _compare_ends(self) -> None:
        old, new = self.commits[0], self.commits[-1]
        self._racer.listener.on_warning(f"racing the ends of {len(self.commits) - 1} commits")
        race = self._racer.race_commits([old, new])
        for results in race.results_by_title.values():
            precision = results.case.measure.precision
            for row in list_rows(results.case):
                speedup = race.estimate_speedup(row, old, new)
                verdict = classify_change(race, row, old, new, precision)
                message = (
                    ""
                    if speedup
                    else race.get_standing(row, old if verdict == "not run" else new).message
                )
                if verdict == "broken" and not race.has_built(new):
                    verdict = "not run"
                self.outcomes.append(outcome := Outcome(row, precision, speedup, verdict, message))
                if verdict in CHANGE_KINDS:
                    size = abs(speedup.center) if speedup else math.inf
                    self._segments.append(_Segment(outcome, 0, len(self.commits) - 1, size))

    def _split_segments(self, batch: Sequence[_Segment], index: int) -> None:
        """Race a probe against both ends of the segments, and keep the halves that change."""
        first = batch[0]
        low, probe, high = self.commits[first.low], self.commits[index], self.commits[first.high]
        self._racer.listener.on_warning(
            f"probing {probe.hash[:8]}, among {first.high - first.low} commits"
        )
        # Telling which half holds a change takes much less precision than measuring it.
        precision = min(
            max(
                s.outcome.precision,
                round(min(PROBE_PRECISION_FRACTION * s.size, MAX_PROBE_PRECISION), 2),
            )
            for s in batch
        )
        race = self._racer.race_commits([low, probe, high], _list_titles(batch), precision)
        for segment in batch:
            outcome, row = segment.outcome, segment.outcome.row
            halves = replace(segment, high=index), replace(segment, low=index)
            change = classify_change(race, row, low, probe, outcome.precision)
            ratios = race.estimate_speedup(row, low, probe), race.estimate_speedup(row, probe, high)
            if segment.size == math.inf and change == outcome.verdict and race.has_built(probe):
                self._segments.append(halves[0])
            elif segment.size == math.inf and ratios[0]:
                self._segments.append(halves[1])
            elif ratios[0] and ratios[1]:
                self._segments += _choose_halves(halves, (ratios[0], ratios[1]))
            else:
                outcome.skipped_indexes.add(index)
                self._segments.append(segment)

    def _confirm_steps(self, batch: Sequence[_Segment]) -> None:
        """In a new race, since the search has favored whatever the noise exaggerated."""
        first = batch[0]
        parent, candidates = self.commits[first.low], self.commits[first.low + 1 : first.high + 1]
        commit = candidates[-1]
        self._racer.listener.on_warning(f"confirming {commit.hash[:8]}")
        race = self._racer.race_commits(
            [parent, commit], _list_titles(batch), is_confirmation=True, profile=True
        )
        for outcome in (segment.outcome for segment in batch):
            kind = classify_change(race, outcome.row, parent, commit, outcome.precision)
            if kind in CHANGE_KINDS:
                speedup = race.estimate_speedup(outcome.row, parent, commit)
                explanation = race.explanations.get((outcome.row.title, outcome.row.phase))
                message = explanation or race.get_standing(outcome.row, commit).message
                outcome.steps.append(
                    Step(outcome.row, kind, parent, tuple(candidates), speedup, message)
                )


def _list_titles(batch: Sequence[_Segment]) -> set[str]:
    return {segment.outcome.row.title for segment in batch}


def _choose_halves(halves: Sequence[_Segment], ratios: Sequence[Estimate]) -> Iterator[_Segment]:
    """Those whose change is over `precision`. The smaller must also be clear, or large."""
    margin, largest = math.log1p(halves[0].outcome.precision), max(abs(r.center) for r in ratios)
    for half, ratio in zip(halves, ratios, strict=True):
        size = abs(ratio.center)
        if size > margin and (size == largest or size > min(ratio.half_width, 3 * margin)):
            yield replace(half, size=size, is_fallback=False)
        elif size + ratio.half_width > half.size and not half.is_fallback:
            yield replace(half, is_fallback=True)
