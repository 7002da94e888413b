"""One round's timing: rivals alternate in short slices, on one CPU."""

import contextlib
import itertools
import math
import os
import random
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import psutil

from algorace.analysis.statistics import compute_target_half_width
from algorace.analysis.timings import compute_round_time
from algorace.process.supervision import SupervisedProcess
from algorace.records import Sample
from algorace.runner.entry_state import EntryState, PhaseState
from algorace.runner.planning import MIN_SLOTS
from algorace.runner.workers import CaseWorkers, for_each_entry
from algorace_worker.protocol import PrepareCall, RunSlice, SamplingPlan, SetAffinity, SliceResult
from algorace_worker.sampling import CHEAP_CALL_SECONDS, SLICE_SECONDS, THREAD_AUDIT_SECONDS

MIN_SLICE_COUNT = 8
MAX_SLICE_COUNT = 32
ROUND_SECONDS = 0.024
"""The most time for one entry's slices of one phase, if its calls are short enough."""
SLICE_NOISE = 0.16
"""A round has (this / the target half-width) squared slices, so that about eight rounds suffice."""
MAX_REWARMED_CALL_SECONDS = 0.005
"""Refilling the CPU's caches is a negligible part of a longer call."""
SIMILAR_TIME_RATIO = 1.5
LONG_CALL_SECONDS = 0.1
"""One such call is a round, and it may need no warm-up."""
NEGLIGIBLE_WARM_UP_RATIO = 1.02
MIN_OVERLAPPED_SETUP_SECONDS = 0.002
"""After a shorter set-up, rivals' calls are close enough in time already."""
CLOCK_TOLERANCE_SECONDS = 0.001


def needs_warm_up(phase: PhaseState) -> bool:
    assert phase.plan is not None
    seconds = phase.plan.call_seconds
    first_seconds = phase.first_call_seconds or seconds
    return seconds < LONG_CALL_SECONDS or first_seconds > NEGLIGIBLE_WARM_UP_RATIO * seconds


def _has_long_setup(plan: SamplingPlan) -> bool:
    return plan.has_setup and plan.untimed_seconds > MIN_OVERLAPPED_SETUP_SECONDS


def _is_cheap_call(plan: SamplingPlan) -> bool:
    return plan.call_seconds - plan.untimed_seconds < CHEAP_CALL_SECONDS


def group_similar_entries(plans: Mapping[str, SamplingPlan]) -> list[list[str]]:
    """Labels whose calls take about as long, fastest first."""
    ordered = sorted((plan.call_seconds, label) for label, plan in plans.items())
    groups: list[list[str]] = []
    for (previous_seconds, _), (seconds, label) in itertools.pairwise([(0.0, ""), *ordered]):
        is_similar = seconds < SIMILAR_TIME_RATIO * previous_seconds
        if not is_similar or seconds > 4 * plans[groups[-1][0]].call_seconds:
            groups.append([])
        groups[-1].append(label)
    return groups


def choose_slices(
    plans: Mapping[str, SamplingPlan], precision: float
) -> dict[str, tuple[int, int]]:
    """By label, the loops in a slice and the number of slices.

    Entries of similar speed get the same, so that overheads and interruptions fall on them alike.
    That holds beside an entry with a periodic cost too, whose slice must span its own period.
    """
    choices = {}
    for group in group_similar_entries(plans):
        seconds = plans[group[-1]].call_seconds
        periods = {label: plans[label].loops for label in group if plans[label].is_periodic}
        loops = max(1, round(SLICE_SECONDS / seconds), *periods.values())
        half_width = min(_find_target_half_width(label, plans, precision) for label in group)
        count = count_slices(loops * seconds, half_width)
        if any(_has_long_setup(plans[label]) for label in group):
            # The entry that is set up last finds more of its data in the caches.
            count = max(count, 2)
        for label in group:
            period = periods.get(label, 1)
            choices[label] = period * round(loops / period), count
    return choices


def count_slices(slice_seconds: float, target_half_width: float) -> int:
    """Noise is correlated over about a millisecond, so close rivals alternate many times."""
    needed_count = max(MIN_SLICE_COUNT, (SLICE_NOISE / target_half_width) ** 2)
    count = min(needed_count, MAX_SLICE_COUNT, ROUND_SECONDS / slice_seconds)
    return max(
        4 if slice_seconds < 0.01 else 2 if slice_seconds < 0.05 else 1, 2 * round(count / 2)
    )


def _find_target_half_width(
    label: str, plans: Mapping[str, SamplingPlan], precision: float
) -> float:
    """That of the entry's ratio to its closest rival."""
    seconds = plans[label].call_seconds
    distances = (abs(math.log(plans[o].call_seconds / seconds)) for o in plans if o != label)
    return compute_target_half_width(min(distances, default=0.0), precision)


def order_slices(slice_counts: Mapping[str, int]) -> list[list[str]]:
    """Sweeps of the labels, each random one followed by its reverse, so that drift cancels.

    An entry with fewer slices has them spread evenly over the round.
    """
    sweep_count, sweeps, labels = max(slice_counts.values()), [], list(slice_counts)

    def count_due_slices(label: str, finished_sweep_count: int) -> int:
        return round(finished_sweep_count * slice_counts[label] / sweep_count + 1e-9)

    for index in range(sweep_count):
        labels = labels[::-1] if index % 2 else random.sample(labels, len(labels))
        sweeps.append(
            [
                each
                for each in labels
                if count_due_slices(each, index + 1) > count_due_slices(each, index)
            ]
        )
    return sweeps


@dataclass
class RoundTimer:
    workers: CaseWorkers
    slot: int
    pinned_cpu: int | None = None

    def _get_process(self, state: EntryState) -> SupervisedProcess | None:
        worker = self.workers.open_worker(state, self.slot)
        return worker.process if worker else None

    @contextlib.contextmanager
    def pin_workers(self, states: Sequence[EntryState]) -> Iterator[None]:
        """Rivals run on the CPU that the kernel has chosen for the host, which sleeps meanwhile."""
        # An entry that may be using extra threads stays free to show it again.
        is_audited = any(state.excess_cpu_shares for state in states)
        if sys.platform != "linux" or self.workers.case.measure.threads > 1 or is_audited:
            yield
            return
        if self.slot < MIN_SLOTS:
            # A long call has had no scan, or a short one, in which to show extra threads.
            states = [state for state in states if all(map(_is_cheap_call, state.plans))]
        allowed_cpus, cpu = frozenset(os.sched_getaffinity(0)), psutil.Process().cpu_num()
        self.pinned_cpu = cpu if cpu in allowed_cpus else min(allowed_cpus)
        self._set_affinity(states, frozenset({self.pinned_cpu}))
        yield
        self._set_affinity(states, allowed_cpus)

    def _set_affinity(self, states: Sequence[EntryState], cpus: frozenset[int]) -> None:
        for state in states:
            if process := self._get_process(state):
                self.workers.send_to_process(state, process, SetAffinity(cpus), "")

    def time_phase(self, states: Sequence[EntryState], phase_index: int) -> dict[str, Sample]:
        by_label = {state.label: state for state in states if not state.failure}
        if not by_label:
            return {}
        plans = {label: state.plans[phase_index] for label, state in by_label.items()}
        choices = choose_slices(plans, self.workers.case.measure.precision)
        loops, counts = ({label: each[i] for label, each in choices.items()} for i in (0, 1))
        slices: dict[str, list[SliceResult]] = {label: [] for label in plans}
        previous_label = None
        for sweep in order_slices(counts):
            self._prepare_calls([by_label[each] for each in sweep if _has_long_setup(plans[each])])
            for label in sweep:
                state, is_repeat = by_label[label], label == previous_label
                warmup_loops = self._count_warmup_loops(
                    state, phase_index, loops[label], not slices[label], is_repeat
                )
                request = RunSlice(state.task.key, phase_index, loops[label], warmup_loops)
                if result := self._run_slice(state, request):
                    slices[label].append(result)
                previous_label = label
        samples = {
            label: self.make_sample(by_label[label], results, loops[label])
            for label, results in slices.items()
            if not by_label[label].failure
        }
        # Each scan ran alone, and the machine's speed may have changed between them.
        for label, sample in samples.items():
            call_seconds = compute_round_time(sample) + plans[label].untimed_seconds
            by_label[label].phases[phase_index].plan = replace(
                plans[label], call_seconds=call_seconds
            )
        return samples

    def _prepare_calls(self, states: Sequence[EntryState]) -> None:
        """Run long set-ups side by side, so that the timed calls follow each other closely."""
        states = [state for state in states if not state.failure]
        # A set-up that resets a file or a server would undo a rival's.
        may_share_state = any(state.has_written or state.plans[0].blocks for state in states)
        if len(states) < 2 or self.pinned_cpu is None or may_share_state:
            return
        cpus = itertools.cycle([self.pinned_cpu, *os.sched_getaffinity(0) - {self.pinned_cpu}])
        requests = {state: PrepareCall(state.task.key, next(cpus)) for state in states}
        context = self.workers.describe_phase(0)
        for_each_entry(
            states, lambda s: self.workers.send_request(s, self.slot, requests[s], context)
        )

    def _count_warmup_loops(
        self, state: EntryState, phase_index: int, loops: int, is_first: bool, is_repeat: bool
    ) -> int:
        plan = state.plans[phase_index]
        if plan.has_setup:
            return 0
        if plan.call_seconds > MAX_REWARMED_CALL_SECONDS:
            is_cold = self.workers.mark_warm(state, self.slot, phase_index)
            return int(is_cold and needs_warm_up(state.phases[phase_index]))
        # A random count keeps the timed calls from locking onto one part of a short cycle.
        count = plan.loops if is_first and not plan.is_periodic else loops // 8
        # After the entry's own slice, only the host has used the caches.
        return max(count, not is_repeat) + (random.random() < 0.25)

    def _run_slice(self, state: EntryState, request: RunSlice) -> SliceResult | None:
        if not (process := self._get_process(state)):
            return None
        context, start = self.workers.describe_phase(request.phase_index), time.perf_counter()
        result = self.workers.send_to_process(state, process, request, context)
        # Both processes read the same system-wide clock, so the slice must lie within the request.
        if result and not (
            start - CLOCK_TOLERANCE_SECONDS <= result.end_time - result.wall_seconds
            and result.end_time <= time.perf_counter() + CLOCK_TOLERANCE_SECONDS
        ):
            state.suspicion = (
                "its process's clock disagrees with the host's, so its timer is patched"
            )
        return result

    def make_sample(self, state: EntryState, results: Sequence[SliceResult], loops: int) -> Sample:
        wall_seconds = sum(result.wall_seconds for result in results)
        cpu_share = sum(result.cpu_seconds for result in results) / max(wall_seconds, 1e-9)
        if wall_seconds >= THREAD_AUDIT_SECONDS:
            state.record_cpu_share(cpu_share, self.workers.case.measure.threads, wall_seconds)
        state.unaudited_seconds += wall_seconds
        return Sample(tuple(result.seconds_per_call for result in results), loops, cpu_share)
