"""The host's side of the validation server."""

import json
from collections.abc import Callable
from dataclasses import replace

from algorace.errors import AlgoraceError, InputError
from algorace.machine import get_total_memory
from algorace.plugins.registry import load_algorithm
from algorace.process.launcher import Launcher
from algorace.process.pool import add_context, get_memory_limit
from algorace.process.supervision import Limits, SupervisedProcess
from algorace.records import Case
from algorace.validation.protocol import ENTRY_VARIABLES
from algorace_worker.failures import Failure, WorkerError
from algorace_worker.protocol import IMPORT_GRACE_SECONDS, Request
from algorace_worker.redaction import list_registered_variables

VALIDATION_SERVICE = "algorace.validation.server:ValidationServer"


def raise_if_storage_failed(failure: Failure) -> None:
    if failure.origin == "storage":
        raise AlgoraceError(failure.message)


class ValidationClient:
    """Starts the server at once, and again after a request has killed it."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._process = self._start_server()

    def _start_server(self) -> SupervisedProcess:
        variables = {ENTRY_VARIABLES: json.dumps(list_registered_variables())}
        return self._launcher.start_process(VALIDATION_SERVICE, "validation", variables=variables)

    def _get_limits(self, case: Case) -> Limits:
        if not load_algorithm(case.problem, case.algorithm).runs_user_code:
            # A problem's reader or exact check may take far more than one call of a backend.
            return Limits(memory_bytes=0.9 * get_total_memory(), reading_restarts_timeout=True)
        memory_bytes = get_memory_limit(case) + self._process.read_private_bytes()
        return Limits(case.measure.timeout + IMPORT_GRACE_SECONDS, memory_bytes, True)

    def try_request[ResponseT](
        self,
        request: Request[ResponseT],
        case: Case | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> ResponseT:
        """Raises `WorkerError`, unless the failure is one that must end the run."""
        if not self._process.is_alive:
            self._process = self._start_server()
        limits = self._get_limits(case) if case else Limits()
        try:
            return self._process.send_request(request, limits, on_progress)
        except WorkerError as error:
            raise_if_storage_failed(error.failure)
            raise

    def send_request[ResponseT](
        self,
        request: Request[ResponseT],
        case: Case,
        activity: str,
        on_progress: Callable[[str], None] | None = None,
        error_class: type[AlgoraceError] = AlgoraceError,
    ) -> ResponseT:
        """A failure ends the run, with an `error_class` whose message names the `activity`."""
        try:
            return self.try_request(request, case, on_progress)
        except WorkerError as error:
            failure = error.failure
        if failure.origin == "input":
            raise InputError(f"{case.title}: {failure.message}")
        if failure.status in ("timeout", "out_of_memory"):
            failure = add_context(failure, "", case)
            failure = replace(failure, message=f"ended with {failure.status}: it {failure.message}")
        raise error_class(f"{case.title}: {activity} {failure.message}\n{failure.detail}".strip())
