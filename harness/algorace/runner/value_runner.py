"""A case whose benchmark gives a value other than a time, such as asv's `peakmem_` and `track_`."""

import time

from algorace.analysis.results import CaseResults
from algorace.process.pool import make_worker_key
from algorace.records import VALUE_METRIC, Round, Standing
from algorace.runner.case_runner import RunContext
from algorace.runner.entry_state import BuildState, EntryState
from algorace.runner.preparation import make_task
from algorace.runner.sources import SourceLog
from algorace.runner.workers import CaseWorkers
from algorace_worker.protocol import MeasureValue


def measure_values(results: CaseResults, context: RunContext) -> Round:
    """Run each entry once, and append the case's only round to `results`."""
    case, start, standings = results.case, time.perf_counter(), {}
    workers = CaseWorkers(case, context.pool)
    sources = SourceLog(results, workers, context.validator, context.suite_directory)
    for entry in case.entries:
        task = make_task(case, entry)
        state = EntryState(entry, task, make_worker_key(case, entry), BuildState(), [])
        value = None
        if worker := workers.get_worker(state, 0):
            value = workers.send_to_process(state, worker.process, MeasureValue(task), "")
            sources.record_worker(state, 0)
        standings[entry.label] = state.failure or Standing(metrics={VALUE_METRIC: value})
    finished_round = Round(
        case=case.key,
        index=len(results.rounds),
        seconds=time.perf_counter() - start,
        control_s=context.time_control(),
        samples={},
        standings=standings,
        reference=None,
        sources=sources.take_new_digests(),
        worker_set=0,
        final=True,
    )
    results.rounds.append(finished_round)
    return finished_round
