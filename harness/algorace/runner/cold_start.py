"""One-off costs: what a new process pays once, and the first-ever compile."""

import contextlib
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from algorace.digests import digest_json
from algorace.machine import get_cache_root
from algorace.records import Case, Sample
from algorace.runner.entry_state import EntryState


@dataclass
class _ColdStart:
    import_seconds: float | None = None
    excess_seconds: list[float] = field(default_factory=list)
    """By phase, how much longer the first call took than a warm one."""
    compile_seconds: float = 0.0
    uses_compiler: bool = False
    is_registered: bool = False


class ColdStarts:
    """Each backend's algorithm is measured once, on its first case, in a process of its own."""

    def __init__(self) -> None:
        self._records: dict[object, _ColdStart] = {}

    @staticmethod
    def _make_key(case: Case, state: EntryState) -> object:
        return state.worker_key, case.problem, state.task.algorithm

    def _get_record(self, case: Case, state: EntryState) -> _ColdStart:
        return self._records.setdefault(self._make_key(case, state), _ColdStart())

    def register_entry(self, case: Case, state: EntryState) -> bool:
        """Returns whether this entry is the first of its backend and algorithm."""
        record = self._get_record(case, state)
        is_first, record.is_registered = not record.is_registered, True
        return is_first

    def is_pending(self, case: Case, state: EntryState) -> bool:
        return self._get_record(case, state).import_seconds is None

    def record_import(self, case: Case, state: EntryState, seconds: float) -> None:
        self._get_record(case, state).import_seconds = seconds

    def record_first_calls(
        self,
        case: Case,
        state: EntryState,
        call_seconds: list[float],
        import_seconds: float | None = None,
    ) -> None:
        """Only the first report counts, unless it comes with a new `import_seconds`."""
        record = self._get_record(case, state)
        if import_seconds is not None or not record.excess_seconds:
            pairs = zip(call_seconds, state.calibrations, strict=True)
            record.excess_seconds = [max(0.0, first - warm.call_seconds) for first, warm in pairs]
            record.import_seconds = import_seconds or record.import_seconds

    def record_compile(self, case: Case, state: EntryState, seconds: float) -> bool:
        """Returns whether this is the first compile of the backend's algorithm in this run."""
        record = self._get_record(case, state)
        is_first = seconds > 0 and not record.compile_seconds
        record.uses_compiler = True
        record.compile_seconds += seconds
        if seconds:
            save_compile_time(_get_compile_time_path(case, state), record.compile_seconds)
        return is_first

    def annotate_sample(
        self, case: Case, state: EntryState, phase_index: int, sample: Sample
    ) -> Sample:
        record = self._get_record(case, state)
        if record.import_seconds is not None and record.excess_seconds:
            startup_seconds = record.import_seconds + sum(record.excess_seconds[: phase_index + 1])
            sample = replace(sample, startup_s=startup_seconds)
        if not record.uses_compiler:
            return sample
        compile_seconds = load_compile_time(_get_compile_time_path(case, state))
        return replace(sample, compiled=record.compile_seconds > 0, compile_s=compile_seconds)


def _get_compile_time_path(case: Case, state: EntryState) -> Path:
    backend = state.entry.backend
    key = [
        backend.address,
        backend.python or sys.prefix,
        case.problem,
        state.task.algorithm,
        backend.compile_args,
    ]
    return get_cache_root() / "compile-times" / digest_json(key)


def was_compiled(case: Case, state: EntryState) -> bool:
    """Whether an earlier run compiled this entry's backend and algorithm."""
    return _get_compile_time_path(case, state).exists()


def mark_compiled(case: Case, state: EntryState) -> None:
    """An algorithm whose kernels were all cached has no compile time, so its file is empty."""
    path = _get_compile_time_path(case, state)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def save_compile_time(path: Path, seconds: float) -> None:
    """Keep a compile time, so that later runs can report it without compiling again."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(repr(seconds))


def load_compile_time(path: Path) -> float | None:
    try:
        return float(path.read_text())
    except OSError, ValueError:
        return None
