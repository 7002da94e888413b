"""A case's requests to its workers. A failure is recorded on the entry, and ends only its part."""

import random
import time
from collections.abc import Callable, Iterable
from functools import partial

from algorace.grouping import group_by
from algorace.process.concurrency import run_concurrently
from algorace.process.pool import Worker, WorkerPool, add_context, get_memory_limit
from algorace.process.supervision import Limits, SupervisedProcess
from algorace.process.validation_client import raise_if_storage_failed
from algorace.records import NOT_RUN, Case
from algorace.runner.entry_state import EntryState
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import OpenTask, Request


def for_each_entry(states: Iterable[EntryState], *actions: Callable[[EntryState], object]) -> None:
    """Run untimed actions for entries at once, unless they share a process or may share a file."""

    def run_group(group: list[EntryState], action: Callable[[EntryState], object]) -> None:
        for state in group:
            if not state.failure:
                action(state)

    groups = group_by(states, lambda state: state.worker_key).values()
    jobs = [partial(run_group, group, action) for group in groups for action in actions]
    if any(state.has_written for group in groups for state in group):
        for job in jobs:
            job()
    else:
        run_concurrently(jobs)


class CaseWorkers:
    def __init__(self, case: Case, pool: WorkerPool) -> None:
        self.case, self.pool = case, pool
        self.rotation: str | None = None
        """The stored inputs through which calls rotate."""
        self.limits = Limits(memory_bytes=get_memory_limit(case))
        self.layout_seed = random.getrandbits(32)
        """One seed for all rivals gives the same code the same layout."""

    def get_worker(self, state: EntryState, slot: int) -> Worker | None:
        """The entry's worker with its backend imported, or `None` after a failure."""
        if state.failure:
            return None
        try:
            return self.pool.get_worker(self.case, state.worker_key, slot)
        except WorkerError as error:
            state.record_failure(error.failure)
            return None

    def open_worker(self, state: EntryState, slot: int) -> Worker | None:
        """The same, with the task loaded. One that another entry's failure ended is replaced."""
        worker = self.get_worker(state, slot)
        if worker is None or state.task.key in worker.open_task_keys:
            return worker
        layout_seed = random.Random(self.layout_seed + slot).getrandbits(32)
        request = OpenTask(
            state.task, layout_seed, state.plans, self.rotation, state.verifies_inputs
        )
        start = time.perf_counter()
        own_method = self.send_to_process(state, worker.process, request, "on loading")
        if state.failure:
            return None
        state.own_method = bool(own_method)
        # The minimum leaves out what a new worker imports on loading.
        state.load_seconds = min(state.load_seconds, time.perf_counter() - start)
        worker.open_task_keys.add(state.task.key)
        return worker

    def mark_warm(self, state: EntryState, slot: int, phase_index: int) -> bool:
        """Note that the worker is about to call a phase. Returns whether it never has."""
        worker, key = self.open_worker(state, slot), (state.task.key, phase_index)
        if worker is None or key in worker.warm_phases:
            return False
        worker.warm_phases.add(key)
        return True

    def send_request[ResponseT](
        self, state: EntryState, slot: int, request: Request[ResponseT], context: str
    ) -> ResponseT | None:
        """Send a request to the entry's worker. Returns `None` after a failure."""
        worker = self.open_worker(state, slot)
        return self.send_to_process(state, worker.process, request, context) if worker else None

    def send_to_process[ResponseT](
        self,
        state: EntryState,
        process: SupervisedProcess,
        request: Request[ResponseT],
        context: str,
    ) -> ResponseT | None:
        if state.failure:
            return None
        try:
            return process.send_request(request, self.limits)
        except WorkerError as error:
            raise_if_storage_failed(error.failure)
            state.record_failure(add_context(error.failure, context, self.case))
            # The backend's next case must not inherit whatever state the failure left. An existing
            # suite is written to survive a failed test, and its fixtures still need their teardown.
            if error.failure.status not in NOT_RUN and not state.entry.backend.suite_kind:
                process.close()
            return None

    def describe_phase(self, phase_index: int) -> str:
        return f"in {self.case.phases[phase_index]}"
