"""The source files behind a case's timings, which must not change while it runs or is resumed."""

from pathlib import Path
from typing import Any

from algorace.analysis.results import CaseResults
from algorace.digests import digest_json
from algorace.process.validation_client import ValidationClient
from algorace.runner.entry_state import EntryState
from algorace.runner.workers import CaseWorkers
from algorace_worker.failures import Failure
from algorace_worker.protocol import GetProvenance


class SourceLog:
    def __init__(
        self,
        results: CaseResults,
        workers: CaseWorkers,
        validator: ValidationClient,
        suite_directory: str,
    ) -> None:
        self._workers, self._validator = workers, validator
        self._prefix = f"{suite_directory.rstrip('/')}/"
        self._digests = results.sources
        self._new_digests: dict[str, str] = {}
        self.metadata: dict[str, dict[str, Any]] = {}
        """By label, pyperf's description of the first process."""
        self.code_digests: dict[str, str] = {}
        """By label, a digest of all that the first process had loaded."""

    def record_worker(self, state: EntryState, slot: int) -> float | None:
        """Returns the seconds that numba has compiled for since the last call, if it is loaded."""
        if not (worker := self._workers.get_worker(state, slot)):
            return None
        request = GetProvenance(includes_metadata=state.label not in self.metadata)
        if not (provenance := self._workers.send_to_process(state, worker.process, request, "")):
            return None
        sources = provenance.sources
        if state.label not in self.metadata:
            self.metadata[state.label] = provenance.metadata
            self.code_digests[state.label] = digest_json(
                [*sorted(sources.values()), *filter(None, [state.entry.backend.python])]
            )
            if state.task.params.get("compare"):
                case = self._workers.case
                sources |= self._validator.send_request(GetProvenance(), case, "").sources
        for absolute_path, digest in sources.items():
            path = absolute_path.removeprefix(self._prefix)
            if path not in self._digests:
                self._digests[path] = self._new_digests[path] = digest
            elif self._digests[path] != digest:
                message = f"{Path(path).name} changed during the run; run the command again"
                state.record_failure(Failure("error", message))
        if provenance.compile_seconds is None:
            return None
        return worker.take_compile_seconds(provenance.compile_seconds)

    def take_new_digests(self) -> dict[str, str]:
        digests, self._new_digests = self._new_digests, {}
        return digests
