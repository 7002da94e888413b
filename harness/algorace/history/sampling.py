"""Extending a history: a sample of its new commits, refined near changes until they are steps."""

import itertools
import math
from collections.abc import Sequence

from algorace.errors import AlgoraceError, InputError
from algorace.grouping import group_by
from algorace.history.bisection import MIN_EXPLAINED_FRACTION, classify_change
from algorace.history.racing import CommitRacer, list_rows
from algorace.records import Commit
from algorace.reporting.series import Confirmation, History, Point, Ratio, Series, save_history

COMMITS_PER_RACE = 4


def merge_commits(stored: Sequence[Commit], requested: Sequence[Commit]) -> list[Commit]:
    """One line of commits. If the branch was rewritten, its stored commits give way."""
    stored_indexes = {commit.hash: index for index, commit in enumerate(stored)}
    shared = [stored_indexes[each.hash] for each in requested if each.hash in stored_indexes]
    if stored and not shared:
        raise InputError("the range shares no commit with the stored history; extend it to one")
    if not stored:
        return list(requested)
    is_end_stored = requested[-1].hash in stored_indexes
    return [*stored[: shared[0]], *requested, *(stored[shared[-1] + 1 :] if is_end_stored else ())]


def _differ_beyond_noise(old: Ratio, new: Ratio) -> bool:
    # Two thirds of the 99% interval: a confirmation costs less than a missed step.
    noise = math.hypot(old.half_width, new.half_width) * 2 / 3
    return abs(math.log(new.value / old.value)) > noise


def _compute_unexplained_change(series: Series, first: Ratio, last: Ratio) -> float:
    """The log ratio of the ends, or 0 if it is noise or the confirmed steps explain enough."""
    if not _differ_beyond_noise(first, last):
        return 0.0
    change = math.log(last.value / first.value)
    explained = sum(math.log(step.speedup.value) for step in series.steps.values() if step.speedup)
    return change if explained / change < MIN_EXPLAINED_FRACTION else 0.0


class HistorySampler:
    def __init__(self, racer: CommitRacer, history: History, commits: Sequence[Commit]) -> None:
        self._racer, self._history, self._requested = racer, history, commits
        history.name, history.commits = racer.name, merge_commits(history.commits, commits)
        self._first_index = history.commits.index(commits[0])
        self._series: list[Series] = []

    def extend_history(self, sample_count: int) -> None:
        self._find_series()
        self._measure_points([(s, i) for s in self._series for i in self._sample(s, sample_count)])
        while segments := [
            (s, *segment) for s in self._series for segment in self._list_changed_segments(s)
        ]:
            probes = [(s, self._choose_probe(s, low, high)) for s, low, high in segments]
            self._measure_points([(series, index) for series, index in probes if index])
            adjacent_segments = (
                segment for segment, (_, index) in zip(segments, probes, strict=True) if not index
            )
            for (low, high), group in group_by(
                adjacent_segments, lambda segment: segment[1:]
            ).items():
                self._confirm_step([series for series, *_ in group], low, high)
        save_history(self._racer.directory, self._history)

    def _find_series(self) -> None:
        for case in self._racer.find_cases([self._requested[0], self._requested[-1]]):
            for row in list_rows(case):
                versions = [series for series in self._history.series if series.row == row]
                if not any(series.code_digest == case.code_digest for series in versions):
                    versions.append(Series(row, case.code_digest, case.measure.precision))
                    self._history.series.append(versions[-1])
                for series in versions:
                    series.is_current = series.code_digest == case.code_digest
                self._series += [series for series in versions if series.is_current]

    def _sample(self, series: Series, count: int) -> list[int]:
        """Indexes that spread over the range, except where it has been sampled before."""
        hashes = [commit.hash for commit in self._history.commits]
        known = [index for index, hash_ in enumerate(hashes) if hash_ in series.points]
        requested = range(self._first_index, self._first_index + len(self._requested))
        new = [index for index in requested if not (known and known[0] <= index <= known[-1])]
        positions = {round(step * (len(new) - 1) / (count - 1)) for step in range(count)}
        return [new[position] for position in positions] if new else []

    def _measure_points(self, requests: Sequence[tuple[Series, int]]) -> None:
        # The newest commit goes first and becomes the anchor, as the likeliest one to run.
        indexes = sorted({index for _, index in requests}, reverse=True)
        for batch in itertools.batched(indexes, COMMITS_PER_RACE, strict=False):
            due = {id(series): series for series, index in requests if index in batch}.values()
            for anchor, group in group_by(due, lambda series: series.anchor).items():
                self._race_points(group, anchor, [self._history.commits[index] for index in batch])
            save_history(self._racer.directory, self._history)

    def _race_points(
        self, group: Sequence[Series], anchor: Commit | None, commits: Sequence[Commit]
    ) -> None:
        self._racer.listener.on_warning(f"measuring {', '.join(c.hash[:8] for c in commits)}")
        raced_commits = list(dict.fromkeys([anchor or commits[0], *commits]))
        race = self._racer.race_commits(raced_commits, {series.row.title for series in group})
        for series in group:
            ok_commits = (
                c for c in raced_commits if race.get_standing(series.row, c).status == "ok"
            )
            series.anchor = anchor or next(ok_commits, None)
            if anchor and (standing := race.get_standing(series.row, anchor)).status != "ok":
                cause = f"its anchor, {anchor.hash[:8]}: {standing.message}"
                raise AlgoraceError(f"{series.row.name} no longer runs at {cause}")
            for commit in commits:
                standing = race.get_standing(series.row, commit)
                speedup = race.estimate_speedup(series.row, series.anchor or commit, commit)
                ratio = Ratio.from_estimate(speedup) if speedup else None
                point = Point(standing.status, standing.message, ratio)
                series.points.setdefault(commit.hash, point)

    def _list_changed_segments(self, series: Series) -> list[tuple[int, int]]:
        """Neighboring points that seem to differ, and have not been raced against each other."""
        measured = self._history.list_measured(series)
        segments, log_ratios = [], {}
        for (low, old), (high, new) in itertools.pairwise(measured):
            log_ratio = math.log(new.value / old.value)
            is_raced = self._history.commits[high].hash in series.confirmations
            if abs(log_ratio) > math.log1p(series.precision) and not is_raced:
                log_ratios[low, high] = log_ratio
                if _differ_beyond_noise(old, new):
                    segments.append((low, high))
        if segments or not log_ratios:
            return segments
        # Noise can hide a step between two points while the ends of the series still show it.
        change = _compute_unexplained_change(series, measured[0][1], measured[-1][1])
        largest = max(log_ratios, key=lambda segment: log_ratios[segment] * change)
        return [largest] if log_ratios[largest] * change > 0 else []

    def _choose_probe(self, series: Series, low: int, high: int) -> int | None:
        commits = self._history.commits
        indexes = (i for i in range(low + 1, high) if commits[i].hash not in series.points)
        return min(indexes, key=lambda index: abs(2 * index - low - high), default=None)

    def _confirm_step(self, group: Sequence[Series], low: int, high: int) -> None:
        parent, commit = self._history.commits[low], self._history.commits[high]
        self._racer.listener.on_warning(f"confirming {commit.hash[:8]}")
        titles = {series.row.title for series in group}
        race = self._racer.race_commits([parent, commit], titles, is_confirmation=True)
        for series in group:
            verdict = classify_change(race, series.row, parent, commit, series.precision)
            speedup = race.estimate_speedup(series.row, parent, commit)
            ratio = Ratio.from_estimate(speedup) if speedup else None
            series.confirmations[commit.hash] = Confirmation(parent.hash, verdict, ratio)
        save_history(self._racer.directory, self._history)
