"""The executor for this machine: cases in order of size, with the worker sets that they share."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from algorace.analysis.results import CaseResults
from algorace.grouping import group_by
from algorace.process.launcher import Launcher
from algorace.process.pool import WorkerPool, make_worker_key
from algorace.process.validation_client import ValidationClient
from algorace.records import Round
from algorace.runner.case_runner import CaseRunner, RunContext
from algorace.runner.precompilation import precompile_cases
from algorace.runner.preparation import make_task
from algorace.runner.value_runner import measure_values
from algorace.validation.protocol import TimeControlWorkload
from algorace_worker.object_store import TRANSIENT_DIRECTORY

CONTROL_INTERVAL_SECONDS = 0.25


def make_batches(case_results: Sequence[CaseResults]) -> list[list[CaseResults]]:
    """Group cases by thread count, with small inputs first."""
    ordered = sorted(case_results, key=lambda each: (each.case.input_bytes, each.case.size or 0))
    return list(group_by(ordered, lambda each: each.case.measure.threads).values())


class _ControlTimer:
    """The time of the fixed workload, measured again when the last figure has aged."""

    def __init__(self, validator: ValidationClient) -> None:
        self._validator = validator
        self._seconds = self._expiry_time = 0.0

    def __call__(self) -> float:
        if time.monotonic() > self._expiry_time:
            self._seconds = self._validator.try_request(TimeControlWorkload())
            self._expiry_time = time.monotonic() + CONTROL_INTERVAL_SECONDS
        return self._seconds


def _get_build_keys(results: CaseResults) -> frozenset[str]:
    return frozenset(make_task(results.case, entry).build_key for entry in results.case.entries)


def execute_batch(
    batch: Sequence[CaseResults],
    pool: WorkerPool,
    validator: ValidationClient,
    suite_directory: str,
    on_round_start: Callable[[CaseResults], None],
    on_status: Callable[[str], None] = lambda text: None,
) -> Iterator[Round]:
    """Yield each finished round of the unfinished cases, having appended it to their results."""
    context = RunContext(pool, validator, suite_directory, _ControlTimer(validator))
    for results in batch:
        context.predictor.add_results(results)
    # The cases of a sweep over a query-time parameter advance together, and share each build.
    unfinished = (results for results in batch if not results.is_finished)
    groups = list(group_by(unfinished, _get_build_keys).values())
    cases = [results.case for group in groups for results in group]
    precompile_cases(cases, pool, context.cold_starts, on_status)
    last_uses = {
        make_worker_key(results.case, entry): index
        for index, group in enumerate(groups)
        for results in group
        for entry in results.case.entries
    }
    for index, group in enumerate(groups):
        context.builds.clear()
        context.slots.begin_cases()
        if group[0].case.unit:
            yield from (measure_values(results, context) for results in group)
        else:
            runners = [CaseRunner(results, context) for results in group]
            yield from _execute_group(runners, context, on_round_start)
        for results in group:
            context.predictor.add_results(results)
        pool.retain_workers({key for key, last_use in last_uses.items() if last_use > index})


def _execute_group(
    runners: list[CaseRunner], context: RunContext, on_round_start: Callable[[CaseResults], None]
) -> Iterator[Round]:
    while runners := [runner for runner in runners if runner.next_plan]:
        worker_set = min(runner.next_plan.worker_set for runner in runners if runner.next_plan)
        while due := [r for r in runners if r.next_plan and r.next_plan.worker_set == worker_set]:
            for runner in due:
                on_round_start(runner.results)
                yield (round_ := runner.execute_round())
            retained = {name for runner in runners for name in runner.list_retained_files()}
            _delete_transient_files(context.pool.launcher, retained)
        context.pool.release_workers(round_.slot)
    context.pool.release_workers()
    _delete_transient_files(context.pool.launcher, set())


def _delete_transient_files(launcher: Launcher, retained_names: set[str]) -> None:
    for path in (launcher.scratch_directory / TRANSIENT_DIRECTORY).glob("*"):
        if str(Path(TRANSIENT_DIRECTORY, path.name)) not in retained_names:
            path.unlink()
