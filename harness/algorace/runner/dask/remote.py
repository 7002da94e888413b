"""What runs inside a Dask worker."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from algorace.analysis.results import CaseResults
from algorace.errors import AlgoraceError
from algorace.machine import describe_machine
from algorace.process.host_lock import acquire_host_lock, get_host_id
from algorace.process.launcher import Launcher
from algorace.process.pool import WorkerPool
from algorace.process.validation_client import ValidationClient
from algorace.runner.dask.transfer import CODE_DIRECTORY, Chunk, unpack_files
from algorace.runner.local import execute_batch
from algorace.storage.journal import format_round_line


@dataclass(frozen=True)
class BatchRequest:
    topic: str
    """The Dask event topic on which each finished round is published."""
    case_results: Sequence[CaseResults]
    suite_directory: str
    runtime_settings: Mapping[str, str]
    """The client's. Dask's nanny sets its own allocator threshold and hash seed."""


@dataclass(frozen=True)
class BatchResult:
    lines: list[bytes]
    """Every new round, as a line of the journal."""
    logs: dict[str, str]


def identify_machine() -> tuple[str, str]:
    return get_host_id(), describe_machine({}).id


def run_batch(request: BatchRequest, chunks: Sequence[Chunk]) -> BatchResult:
    """Measure a batch, and send each round to the client as an event, for its journal."""
    from distributed import get_worker

    worker = get_worker()
    task_key = worker.get_current_task()
    lines: list[bytes] = []
    try:
        with (
            acquire_host_lock(lambda _text: None),
            Launcher(request.runtime_settings) as launcher,
            closing(WorkerPool(launcher, request.case_results[0].case.measure.threads)) as pool,
        ):
            unpack_files(chunks, launcher.scratch_directory)
            launcher.code_root = launcher.scratch_directory / CODE_DIRECTORY
            machine, validator = describe_machine({}), ValidationClient(launcher)
            for round_ in execute_batch(
                request.case_results, pool, validator, request.suite_directory, lambda _: None
            ):
                lines.append(format_round_line(replace(round_, machine=machine)))
                event = {"number": len(lines) - 1, "line": lines[-1].decode()}
                worker.log_event(request.topic, event)
                # Dask cannot stop a running task. It marks it so, once the client has gone.
                if worker.state.tasks[task_key].state == "cancelled":
                    break
            return BatchResult(lines, {name: log.text for name, log in launcher.logs.items()})
    except (OSError, MemoryError) as error:
        # The client would take a bare OSError for a broken connection.
        raise AlgoraceError(f"the worker {worker.address} failed: {error!r}") from None
