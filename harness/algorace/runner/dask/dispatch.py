"""Handing batches to a cluster's machines, one at a time to each."""

import contextlib
import queue
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from algorace.analysis.results import CaseResults
from algorace.errors import AlgoraceError, InputError, require
from algorace.grouping import group_by
from algorace.process.launcher import Launcher, get_runtime_settings
from algorace.records import Case
from algorace.runner.dask import remote, transfer, versions
from algorace.runner.local import make_batches
from algorace.runner.progress import ProgressListener
from algorace.storage.journal import parse_round
from algorace.storage.run_directory import RunDirectory

POLL_SECONDS = 0.25
CONNECT_TIMEOUT_SECONDS = 10
MAX_ATTEMPTS = 2


@dataclass
class _Batch:
    case_results: list[CaseResults]
    lost_on: list[str] = field(default_factory=list)
    """The hosts on which it has lost a worker."""


@dataclass
class _SubmittedBatch:
    batch: _Batch
    address: str
    topic: str
    future: Any
    events: queue.SimpleQueue[Any]
    received: int = 0


@contextlib.contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    try:
        distributed = require("distributed", "'dask[distributed]'")
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (AlgoraceError, OSError, ValueError) as error:
        raise InputError(f"cannot use the scheduler at {address}: {error}") from None
    with client:
        try:
            yield Cluster(client)
        except OSError as error:
            if not _is_scheduler_lost(client):
                raise
            message = f"lost the scheduler: {error}. Finished rounds are kept; resume with --out"
            raise AlgoraceError(message) from None


def _is_scheduler_lost(client: Any) -> bool:
    """An `OSError` may as well come from a full disk, or from a worker that was killed."""
    try:
        client.nthreads()
    except OSError, RuntimeError:
        return True
    return False


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._packages: list[str] = []
        self._suite_directory = ""
        self._workers: dict[str, tuple[str, str]] = {}
        """Each verified worker's host and machine, by its address."""
        self._submitted: dict[str, _SubmittedBatch] = {}

    def verify_versions(self, cases: Sequence[Case]) -> None:
        """Raise `InputError` if a worker's software differs. Later ones are checked on joining."""
        self._packages = versions.list_packages(cases)
        self._refresh_workers()

    def _refresh_workers(self) -> None:
        present = set(self._client.nthreads())
        self._workers = {key: value for key, value in self._workers.items() if key in present}
        for address in sorted(present - self._workers.keys()):
            try:
                found = self._client.run(versions.read_versions, self._packages, workers=[address])
                versions.require_same_versions(versions.read_versions(self._packages), found)
                self._workers |= self._client.run(remote.identify_machine, workers=[address])
            except ImportError as error:
                raise InputError(f"{address} lacks this version of algorace: {error}") from None
            except OSError:
                continue  # It left before it could answer.

    def execute_cases(
        self,
        case_results: Sequence[CaseResults],
        suite_directory: str,
        launcher: Launcher,
        run_directory: RunDirectory,
        listener: ProgressListener,
    ) -> None:
        self._suite_directory = suite_directory
        # A benchmark's sweeps stay together, for the predictions and builds that they share.
        benchmarks = group_by(case_results, lambda results: results.case.benchmark).values()
        waiting = deque(_Batch(batch) for group in benchmarks for batch in make_batches(group))
        while waiting or self._submitted:
            self._refresh_workers()
            for host, submitted in list(self._submitted.items()):
                if self._poll_batch(submitted, launcher, run_directory, listener):
                    del self._submitted[host]
                    self._requeue_batch(submitted, host, waiting, listener)
            while waiting and (address := self._find_free_worker(waiting[0])):
                self._submit_batch(
                    waiting.popleft(), address, launcher.scratch_directory, run_directory
                )
            if not self._workers:
                listener.on_status("waiting for a worker to join the cluster")
            time.sleep(POLL_SECONDS)

    def _find_free_worker(self, batch: _Batch) -> str | None:
        free = (key for key, (host, _) in self._workers.items() if host not in self._submitted)
        return min(free, key=lambda key: self._workers[key][0] in batch.lost_on, default=None)

    def _submit_batch(
        self, batch: _Batch, address: str, scratch: Path, run_directory: RunDirectory
    ) -> None:
        from distributed.comm.core import CommClosedError

        host, machine = self._workers[address]
        case_results = [results for results in batch.case_results if not results.is_finished]
        if not case_results:
            return
        # Rounds from two machines cannot be pooled, so a case that moves starts again.
        reassigned_cases = [
            r for r in case_results if r.machine and (batch.lost_on or r.machine.id != machine)
        ]
        run_directory.discard_rounds([results.case.key for results in reassigned_cases])
        for results in reassigned_cases:
            results.rounds.clear()
        topic, events = f"algorace-{uuid.uuid4().hex}", queue.SimpleQueue[Any]()
        self._client.subscribe_topic(topic, events.put)
        try:
            chunks = [
                self._client.scatter([chunk], workers=[address], direct=False, hash=False)[0]
                for chunk in transfer.pack_files(
                    [results.case for results in case_results], scratch
                )
            ]
            request = remote.BatchRequest(
                topic, case_results, self._suite_directory, get_runtime_settings()
            )
            future = self._client.submit(
                remote.run_batch, request, chunks, key=topic, workers=[address]
            )
        except CommClosedError, KeyError:
            # The worker left while it received its inputs, as it does when they exhaust its memory.
            self._refresh_workers()
            future = None
        self._submitted[host] = _SubmittedBatch(batch, address, topic, future, events)

    def _poll_batch(
        self,
        submitted: _SubmittedBatch,
        launcher: Launcher,
        run_directory: RunDirectory,
        listener: ProgressListener,
    ) -> bool:
        """Journal the rounds that have come. Returns whether the task has ended, well or not."""
        lines: list[bytes] = []
        while not submitted.events.empty():
            _, event = submitted.events.get()
            if event["number"] == submitted.received + len(lines):
                lines.append(event["line"].encode())
        present = submitted.address in self._workers
        ended = submitted.future is None or submitted.future.done() or not present
        if (
            ended
            and present
            and submitted.future
            and submitted.future.status in ("finished", "error")
        ):
            result = self._get_result(submitted)
            if result:
                lines = result.lines[submitted.received :]
                for name, text in result.logs.items():
                    launcher.logs[name].append(text.encode())
        submitted.received += len(lines)
        case_results = {results.case.key: results for results in submitted.batch.case_results}
        for finished in map(parse_round, lines):
            # Only files that are here can show later whether they have changed.
            local_sources = {
                path: digest
                for path, digest in finished.sources.items()
                if Path(self._suite_directory, path).exists()
            }
            results = case_results[finished.case]
            results.rounds.append(replace(finished, sources=local_sources))
            run_directory.append_round(results.rounds[-1])
            listener.on_round_end(results)
        return ended

    def _get_result(self, submitted: _SubmittedBatch) -> remote.BatchResult | None:
        """`None` if the worker was lost, which Dask may report before it drops the worker."""
        from distributed import CancelledError, KilledWorker

        try:
            return submitted.future.result(CONNECT_TIMEOUT_SECONDS)
        except CancelledError, KilledWorker, TimeoutError:
            return None

    def _requeue_batch(
        self,
        submitted: _SubmittedBatch,
        host: str,
        waiting: deque[_Batch],
        listener: ProgressListener,
    ) -> None:
        if submitted.future:
            submitted.future.cancel()
        self._client.unsubscribe_topic(submitted.topic)
        batch = submitted.batch
        if not all(results.is_finished for results in batch.case_results):
            batch.lost_on.append(host)
            can_retry = len(batch.lost_on) < MAX_ATTEMPTS
            outcome = (
                "it runs once more" if can_retry else "it has lost two, and is left unfinished"
            )
            name = batch.case_results[0].case.benchmark
            listener.on_warning(
                f"{name} lost the worker {submitted.address}, "
                f"which died or was killed for its memory; {outcome}"
            )
            if can_retry:
                waiting.appendleft(batch)
