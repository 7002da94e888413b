"""A case's finished rounds, and what follows from them."""

from dataclasses import dataclass, field

from algorace.analysis.timings import PhaseTimings
from algorace.records import Case, Chart, Machine, Round, Sample, Standing


@dataclass
class CaseResults:
    case: Case
    rounds: list[Round] = field(default_factory=list)
    _timings: dict[str, tuple[Round | None, PhaseTimings]] = field(
        default_factory=dict, repr=False, compare=False
    )

    @property
    def standings(self) -> dict[str, Standing]:
        return self.rounds[-1].standings if self.rounds else {}

    @property
    def is_finished(self) -> bool:
        return bool(self.rounds) and self.rounds[-1].final

    @property
    def charts(self) -> tuple[Chart, ...]:
        return next((r.charts for r in reversed(self.rounds) if r.charts is not None), ())

    @property
    def sources(self) -> dict[str, str]:
        return {path: digest for round_ in self.rounds for path, digest in round_.sources.items()}

    @property
    def machine(self) -> Machine | None:
        return self.rounds[-1].machine if self.rounds else None

    @property
    def ok_labels(self) -> list[str]:
        """In the suite's order."""
        standings = self.standings
        labels = (entry.label for entry in self.case.entries)
        return [label for label in labels if label in standings and standings[label].status == "ok"]

    @property
    def baseline(self) -> str | None:
        labels = self.ok_labels
        return self.case.baseline if self.case.baseline in labels else next(iter(labels), None)

    def get_code_digest(self, label: str) -> str | None:
        return next((round_.code[label] for round_ in self.rounds if label in round_.code), None)

    def get_samples(self, label: str, phase: str) -> dict[int, Sample]:
        """By round index."""
        samples = ((r.index, r.samples.get(label, {}).get(phase)) for r in self.rounds)
        return {index: sample for index, sample in samples if sample}

    def get_timings(self, phase: str) -> PhaseTimings:
        last_round = self.rounds[-1] if self.rounds else None
        if phase not in self._timings or self._timings[phase][0] is not last_round:
            self._timings[phase] = last_round, PhaseTimings(self.rounds, phase)
        return self._timings[phase][1]

    def get_round_times(self, label: str, phase: str) -> dict[int, float]:
        return self.get_timings(phase).round_times.get(label, {})
