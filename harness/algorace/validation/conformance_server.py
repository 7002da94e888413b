"""The process in which `algorace check` tests one backend."""

from typing import Any

from algorace.problem import Example
from algorace.validation.conformance import ConformanceCheck
from algorace.validation.protocol import CheckConformance, ConformanceResult
from algorace_worker.jit import JitTimer
from algorace_worker.object_store import ObjectStore
from algorace_worker.protocol import IMPORT_GRACE_SECONDS, INTERNAL_TIMEOUT_SECONDS, Request
from algorace_worker.server import Server


class ConformanceServer:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._store = ObjectStore(server.scratch_directory)
        self._call_timeout = INTERNAL_TIMEOUT_SECONDS
        self._jit_timer = JitTimer(
            lambda: server.set_timeout(INTERNAL_TIMEOUT_SECONDS), self._start_call
        )

    def _start_call(self) -> None:
        self._jit_timer.attach_listener()
        self._server.set_timeout(self._call_timeout + IMPORT_GRACE_SECONDS)

    def handle_request(self, request: Request[Any]) -> ConformanceResult:
        assert isinstance(request, CheckConformance)
        task = request.task
        self._call_timeout = task.timeout
        suite_example = Example(self._store.get(task.inputs), task.params) if task.inputs else None
        self._start_call()
        check = ConformanceCheck(task.problem, task.algorithm, request.backend, request.reference)
        return check.run_examples(
            request.example_count, suite_example, self._start_call, self._server.report_progress
        )
