"""The processes that a run needs, which consecutive runs of one suite may share."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from algorace.process.concurrency import run_concurrently
from algorace.process.launcher import WORKER_SERVICE, Launcher
from algorace.process.pool import START_LIMITS, WorkerPool
from algorace.process.validation_client import ValidationClient
from algorace.records import Case
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import DescribeEnvironment, Environment


class RunProcesses:
    def __init__(self, launcher: Launcher, *, keeps_templates: bool = False) -> None:
        """With `keeps_templates`, the next run reuses those of the interpreters that it shares."""
        self.launcher, self._keeps_templates = launcher, keeps_templates
        self._pools: dict[int, WorkerPool] = {}
        self._descriptions: dict[str | None, Environment | None] = {}

    @cached_property
    def validator(self) -> ValidationClient:
        """Its process inherits the launcher's `suite_directory`, so set that first."""
        return ValidationClient(self.launcher)

    def get_pool(self, case: Case) -> WorkerPool:
        threads = case.measure.threads
        if threads not in self._pools:
            self._pools[threads] = WorkerPool(self.launcher, threads)
        return self._pools[threads]

    @contextlib.contextmanager
    def use_pool(self, batch: Sequence[Case]) -> Iterator[WorkerPool]:
        """Yield the pool for cases of one thread count, and then end its workers."""
        pool = self.get_pool(batch[0])
        pythons = {entry.backend.python for case in batch for entry in case.entries}
        try:
            yield pool
        finally:
            pool.close(retained_pythons=pythons if self._keeps_templates else ())

    def describe_host(self) -> Environment:
        """A user's generator may extend the import path, so call this before any has run."""
        description = self._descriptions.get(None) or self.validator.try_request(
            DescribeEnvironment()
        )
        self._descriptions[None] = description
        return description

    def describe_interpreters(self, cases: Sequence[Case]) -> dict[str | None, Environment | None]:
        """By path, where `None` is the host's. One that does not start has no description."""
        paths = {entry.backend.python for case in cases for entry in case.entries}
        new_paths = (path for path in paths - self._descriptions.keys() if path)
        run_concurrently(partial(self._describe_interpreter, path) for path in new_paths)
        return {path: self._descriptions[path] for path in paths if path} | {
            None: self.describe_host()
        }

    def _describe_interpreter(self, python: str) -> None:
        self._descriptions[python] = None
        # The entry's rows will say what is wrong with an interpreter that does not start.
        with contextlib.suppress(WorkerError):
            process = self.launcher.start_process(
                WORKER_SERVICE, "survey", python=python, threads=1, variables={"PYTHONPATH": ""}
            )
            with contextlib.closing(process):
                self._descriptions[python] = process.send_request(
                    DescribeEnvironment(), START_LIMITS
                )
