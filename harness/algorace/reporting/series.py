"""A benchmark's time over many commits, as `history.json` stores it."""

import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from algorace.analysis.statistics import Estimate
from algorace.errors import InputError
from algorace.records import Commit, RowKey
from algorace.storage.run_directory import replace_file

HISTORY_FILE = "history.json"
FORMAT = 1


@dataclass(frozen=True)
class Ratio:
    """A speed-up, with its 99% interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def from_estimate(cls, estimate: Estimate) -> Ratio:
        return cls(estimate.value, *(estimate.bounds or ()))

    @property
    def bounds(self) -> tuple[float, float] | None:
        return (self.low, self.high) if self.low and self.high else None

    @property
    def half_width(self) -> float:
        return math.log(self.high / self.low) / 2 if self.low and self.high else math.inf


@dataclass(frozen=True)
class Point:
    status: str
    message: str = ""
    speedup: Ratio | None = None
    """Over the series' anchor, measured in the same run, so it does not depend on drift."""


@dataclass(frozen=True)
class Confirmation:
    """A measurement of a commit against the last earlier commit that could be measured."""

    parent: str
    verdict: str
    speedup: Ratio | None


@dataclass
class Series:
    """The measurements of one row over commits, while the benchmark's own code is unchanged."""

    row: RowKey
    code_digest: str
    precision: float
    anchor: Commit | None = None
    points: dict[str, Point] = field(default_factory=dict)
    """By commit hash."""
    confirmations: dict[str, Confirmation] = field(default_factory=dict)
    is_current: bool = True

    @property
    def steps(self) -> dict[str, Confirmation]:
        return {h: c for h, c in self.confirmations.items() if c.verdict in ("faster", "slower")}


@dataclass(frozen=True)
class Regression:
    series: Series
    commit: Commit
    speedup: Ratio
    remaining_speedup: float
    """Of the latest point over the step's parent."""


@dataclass
class History:
    """The content of `history.json`: commits, and a series of measurements for each row."""

    format: int = FORMAT
    name: str = ""
    commits: list[Commit] = field(default_factory=list)
    """Every commit of the requested ranges, oldest first."""
    series: list[Series] = field(default_factory=list)

    def list_measured(self, series: Series) -> list[tuple[int, Ratio]]:
        """The index of each commit that has a speed-up, with that speed-up."""
        points = ((i, series.points.get(commit.hash)) for i, commit in enumerate(self.commits))
        return [(index, point.speedup) for index, point in points if point and point.speedup]

    def list_regressions(self) -> list[Regression]:
        """Return the confirmed slowdowns that no later commit has recovered, largest first."""
        regressions = []
        for series in (s for s in self.series if s.is_current):
            measured = self.list_measured(series)
            for (_, before), (index, _) in itertools.pairwise(measured):
                step = series.steps.get(self.commits[index].hash)
                if not (step and step.speedup and step.verdict == "slower"):
                    continue
                # Once half of the log ratio is recovered, a later slowdown is another regression.
                best = max(speedup.value for i, speedup in measured if i >= index)
                if best / before.value < math.sqrt(step.speedup.value):
                    remaining = measured[-1][1].value / before.value
                    regressions.append(
                        Regression(series, self.commits[index], step.speedup, remaining)
                    )
        return sorted(regressions, key=lambda regression: regression.speedup.value)


def read_history(directory: Path) -> History:
    path = directory / HISTORY_FILE
    try:
        history = TypeAdapter(History).validate_json(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None
    if history.format > FORMAT:
        raise InputError(f"{path} has format {history.format}; upgrade algorace")
    return history


def save_history(directory: Path, history: History) -> None:
    replace_file(
        directory / HISTORY_FILE, TypeAdapter(History).dump_json(history, indent=1).decode()
    )
