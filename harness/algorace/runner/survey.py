"""Asking backends which algorithms they have, in a child process that a bad one can only crash."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from algorace.plugins.loader import PLUGIN_LOADER
from algorace.process.launcher import WORKER_SERVICE, Launcher
from algorace.process.supervision import SupervisedProcess
from algorace.records import Backend
from algorace_worker.failures import Failure, WorkerError
from algorace_worker.protocol import HasAlgorithm, LoadBackend

AlgorithmKey = tuple[str, str]
SupportedAlgorithms = dict[AlgorithmKey, Failure | None]
"""The algorithms that a backend has. A failure says why one cannot be used."""


class BackendInspector:
    def __init__(self, launcher: Launcher, timeout: float) -> None:
        self._launcher, self._timeout = launcher, timeout
        self._worker: SupervisedProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.close()

    def _load_backend(self, backend: Backend) -> SupervisedProcess:
        # Plugin files import their siblings by bare names, which could collide in one process.
        if backend.path and self._worker:
            self._worker.close()
        if self._worker is None or not self._worker.is_alive:
            self._worker = self._launcher.start_process(WORKER_SERVICE, "survey", threads=1)
        variables = self._launcher.get_backend_variables(backend)
        request = LoadBackend(
            PLUGIN_LOADER, backend.name, backend.path, backend.target, self._timeout, variables
        )
        try:
            self._worker.send_request(request)
        except WorkerError as error:
            raise WorkerError(replace(error.failure, context="on import")) from None
        return self._worker

    def list_algorithms(
        self, backend: Backend, algorithms: Sequence[AlgorithmKey]
    ) -> SupportedAlgorithms:
        """Raises `WorkerError` if the backend cannot be imported at all."""
        supported: SupportedAlgorithms = {}
        worker = None
        for key in algorithms:
            if worker is None or not worker.is_alive:
                worker = self._load_backend(backend)
            try:
                if worker.send_request(HasAlgorithm(*key, self._timeout)):
                    supported[key] = None
            except WorkerError as error:
                supported[key] = replace(error.failure, context=f"in its {key[0]} hook")
        return supported
