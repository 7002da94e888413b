"""Filling numba's cache on every CPU before any timing, the first time that algorithms are run."""

from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

from algorace.machine import get_cpu_count
from algorace.process.concurrency import run_concurrently
from algorace.process.pool import SLOT_COUNT, WorkerPool, make_worker_key
from algorace.records import Case, Entry
from algorace.runner.cold_start import ColdStarts, mark_compiled, was_compiled
from algorace.runner.entry_state import BuildState, EntryState
from algorace.runner.preparation import make_task
from algorace.runner.workers import CaseWorkers
from algorace_worker.protocol import GetProvenance, RunFirstCall

MAX_INPUT_BYTES = 16 * 2**20
"""Compiling needs one call of each phase, which on a larger input may outlast the compile."""


def _make_state(case: Case, entry: Entry) -> EntryState:
    return EntryState(entry, make_task(case, entry), make_worker_key(case, entry), BuildState(), [])


def _list_uncompiled_entries(cases: Sequence[Case]) -> list[tuple[Case, EntryState]]:
    """The first case of each algorithm that the numba backend has never compiled."""
    first_entries: dict[object, tuple[Case, EntryState]] = {}
    for case in cases:
        for entry in case.entries:
            if entry.backend.address == "numba" and case.input_bytes <= MAX_INPUT_BYTES:
                state = _make_state(case, entry)
                key = state.worker_key, case.problem, state.task.algorithm
                first_entries.setdefault(key, (case, state))
    return [each for each in first_entries.values() if not was_compiled(*each)]


def precompile_cases(
    cases: Sequence[Case],
    pool: WorkerPool,
    cold_starts: ColdStarts,
    on_status: Callable[[str], None],
) -> None:
    """Record each compile time in `cold_starts`. A failure is left for the case to find again."""
    entries = _list_uncompiled_entries(cases)
    # Slot 0 measures cold starts.
    slots = range(1, min(get_cpu_count() + 1, SLOT_COUNT))
    if len(entries) < 2 or len(slots) < 2:
        return
    free_slots: SimpleQueue[int] = SimpleQueue()
    for slot in slots:
        free_slots.put(slot)

    def compile_entry(number: int, case: Case, state: EntryState) -> None:
        workers, slot = CaseWorkers(case, pool), free_slots.get()
        try:
            on_status(f"compiling {state.task.algorithm} with numba ({number}/{len(entries)})")
            for index in range(len(case.phases)):
                workers.send_request(state, slot, RunFirstCall(state.task.key, index), "")
            provenance = workers.send_request(state, slot, GetProvenance(), "")
            if provenance and (worker := workers.get_worker(state, slot)):
                seconds = worker.take_compile_seconds(provenance.compile_seconds or 0.0)
                cold_starts.record_compile(case, state, seconds)
                mark_compiled(case, state)
        finally:
            free_slots.put(slot)

    # Algorithms of one problem share kernels, so they compile in order, and each kernel once.
    numbers = iter(range(1, len(entries) + 1))

    def compile_problem(problem: str) -> None:
        for case, state in entries:
            if case.problem == problem:
                compile_entry(next(numbers), case, state)

    problems = dict.fromkeys(case.problem for case, _ in entries)
    run_concurrently(partial(compile_problem, problem) for problem in problems)
    for key in {state.worker_key for _, state in entries}:
        for slot in slots:
            pool.terminate_worker(key, slot)
