"""Workers, each with one backend imported, and the templates from which they are forked.

A template is a warm interpreter with the harness and a problem imported. The pool has a fixed
number of slots, each with its own template, and so its own hash seed and address layout. A worker
set is one worker for each entry, all from one slot, with a case's inputs newly loaded.
"""

import contextlib
import random
import threading
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from algorace.machine import get_default_memory_limit, get_total_memory
from algorace.plugins.loader import PLUGIN_LOADER
from algorace.plugins.registry import load_algorithm
from algorace.process.concurrency import run_concurrently
from algorace.process.launcher import WORKER_SERVICE, Launcher
from algorace.process.supervision import Limits, SupervisedProcess, describe_limit
from algorace.records import Backend, Case, Entry
from algorace_worker.failures import Failure, WorkerError
from algorace_worker.protocol import CloseTasks, LoadBackend, Preload, UnloadBackend

SLOT_COUNT = 12
START_LIMITS = Limits(timeout=120.0)
INTERRUPT_LIMITS = Limits(timeout=3.0)
MAX_IDLE_MEMORY_FRACTION = 0.2
SUITE_LOADERS = {
    "pytest": "algorace_worker.suites.pytest_suite:PytestLoader",
    "asv": "algorace_worker.suites.asv_suite:AsvLoader",
}


@dataclass(frozen=True)
class WorkerKey:
    """Entries with equal keys share their workers."""

    name: str
    backend: Backend
    loader: str


@dataclass(frozen=True)
class _TemplateKey:
    slot: int
    python: str | None
    variables: tuple[tuple[str, str], ...]
    loader: str
    problem: str | None


@dataclass
class Worker:
    process: SupervisedProcess
    import_seconds: float
    open_task_keys: set[str] = field(default_factory=set)
    warm_phases: set[tuple[str, int]] = field(default_factory=set)
    """The keys and phase indexes of the open tasks that it has called."""
    reported_compile_seconds: float = 0.0

    def take_compile_seconds(self, total_seconds: float) -> float:
        """Return the part of `total_seconds` that no earlier call has returned."""
        seconds = total_seconds - self.reported_compile_seconds
        self.reported_compile_seconds = total_seconds
        return seconds


def make_worker_key(case: Case, entry: Entry) -> WorkerKey:
    if entry.backend.suite_kind:
        return WorkerKey(entry.process, entry.backend, SUITE_LOADERS[entry.backend.suite_kind])
    loader = load_algorithm(case.problem, case.algorithm).target_loader
    return WorkerKey(
        entry.process, entry.backend, (entry.backend.target and loader) or PLUGIN_LOADER
    )


def get_memory_limit(case: Case) -> int:
    return case.measure.memory or get_default_memory_limit()


def add_context(failure: Failure, context: str, case: Case) -> Failure:
    limit = describe_limit(failure, case.measure.timeout, get_memory_limit(case))
    return replace(failure, context=context, message=failure.message + limit)


class WorkerPool:
    """For cases of one thread count. Threads may ask for different keys at the same time."""

    def __init__(self, launcher: Launcher, threads: int) -> None:
        self.launcher = launcher
        self._threads = threads
        self._workers: dict[tuple[int, WorkerKey], Worker] = {}
        self._templates: dict[_TemplateKey, SupervisedProcess] = {}
        self._template_locks: dict[_TemplateKey, threading.Lock] = defaultdict(threading.Lock)
        self._preloaded: set[tuple[int, str, str]] = set()
        self._import_failures: dict[WorkerKey, Failure] = {}

    def get_worker(self, case: Case, key: WorkerKey, slot: int) -> Worker:
        """Raises `WorkerError`."""
        if failure := key.backend.failure or self._import_failures.get(key):
            raise WorkerError(failure)
        if (worker := self._workers.get((slot, key))) and worker.process.is_alive:
            return worker
        try:
            self._workers[slot, key] = self._start_worker(case, key, slot)
        except WorkerError as error:
            self._import_failures[key] = error.failure
            raise
        return self._workers[slot, key]

    def terminate_worker(self, key: WorkerKey, slot: int) -> None:
        if worker := self._workers.pop((slot, key), None):
            _unload_backend(key, worker, START_LIMITS)
            worker.process.close()

    def _start_worker(self, case: Case, key: WorkerKey, slot: int) -> Worker:
        backend, template_key = key.backend, self._get_template_key(case, key, slot)
        with self._template_locks[template_key]:
            template = self._get_template(case, key, slot)
            process = self.launcher.fork_process(template, key.name, random.getrandbits(32))
            if process is None:
                process = self._templates.pop(template_key)
                process.log = self.launcher.logs[key.name]
        variables = self.launcher.get_backend_variables(backend)
        request = LoadBackend(
            key.loader,
            backend.name,
            backend.path,
            backend.target,
            case.measure.timeout,
            variables,
            backend.library,
            backend.setup,
            backend.postprocess,
        )
        try:
            import_seconds = process.send_request(
                request, Limits(memory_bytes=get_memory_limit(case))
            )
        except WorkerError as error:
            process.close()
            raise WorkerError(add_context(error.failure, "on import", case)) from None
        return Worker(process, import_seconds)

    @staticmethod
    def _get_template_key(case: Case, key: WorkerKey, slot: int) -> _TemplateKey:
        # Slot 0 measures cold starts, which another problem's imports would shorten.
        problem = case.problem if slot == 0 else None
        return _TemplateKey(slot, key.backend.python, key.backend.variables, key.loader, problem)

    def start_template(self, case: Case, key: WorkerKey, slot: int) -> None:
        """Start a slot's template ahead of its first use."""
        if key.backend.failure:
            return
        with self._template_locks[self._get_template_key(case, key, slot)]:
            try:
                self._get_template(case, key, slot)
            except WorkerError as error:
                self._import_failures[key] = error.failure

    def _get_template(self, case: Case, key: WorkerKey, slot: int) -> SupervisedProcess:
        template_key, python = self._get_template_key(case, key, slot), key.backend.python
        if template_key not in self._templates or not self._templates[template_key].is_alive:
            self._templates[template_key] = self.launcher.start_process(
                WORKER_SERVICE,
                "worker",
                python=python,
                threads=self._threads,
                hash_seed=slot,
                variables=self.launcher.get_start_variables(key.backend),
            )
        template = self._templates[template_key]
        if (template.pid, case.problem, case.algorithm) not in self._preloaded:
            try:
                template.send_request(
                    Preload(key.loader, case.problem, case.algorithm), START_LIMITS
                )
            except WorkerError as error:
                template.close()
                raise WorkerError(explain_start_failure(error.failure, key.backend)) from None
            self._preloaded.add((template.pid, case.problem, case.algorithm))
        return template

    def release_workers(self, only_slot: int | None = None) -> None:
        """Free the inputs and instances of one slot or all, and any process that is too large."""
        max_bytes = MAX_IDLE_MEMORY_FRACTION * get_total_memory() / max(1, len(self._workers))
        for (slot, key), worker in list(self._workers.items()):
            if worker.open_task_keys and only_slot in (None, slot):
                worker.open_task_keys.clear()
                worker.warm_phases.clear()
                try:
                    worker.process.send_request(CloseTasks(), START_LIMITS)
                except WorkerError:
                    self.terminate_worker(key, slot)
                if worker.process.read_private_bytes() > max_bytes:
                    self.terminate_worker(key, slot)

    def retain_workers(self, keys: Collection[WorkerKey]) -> None:
        unused = [(key, slot) for slot, key in self._workers if key not in keys]
        run_concurrently(partial(self.terminate_worker, *each) for each in unused)

    def close(self, retained_pythons: Collection[str | None] = ()) -> None:
        """End every worker, and the templates of all interpreters but `retained_pythons`."""
        run_concurrently(
            partial(_unload_backend, key, worker, INTERRUPT_LIMITS)
            for (_, key), worker in self._workers.items()
            if key.backend.suite_kind
        )
        processes = [worker.process for worker in self._workers.values()]
        self._workers.clear()
        unused_keys = [key for key in self._templates if key.python not in retained_pythons]
        for group in (processes, [self._templates.pop(key) for key in unused_keys]):
            # Killing them all first lets the kernel free their memory in parallel.
            for process in group:
                process.kill()
            for process in group:
                process.close()


def _unload_backend(key: WorkerKey, worker: Worker, limits: Limits) -> None:
    """An existing suite's fixtures may have started servers or written files."""
    if key.backend.suite_kind:
        with contextlib.suppress(WorkerError):
            worker.process.send_request(UnloadBackend(), limits)


def explain_start_failure(failure: Failure, backend: Backend) -> Failure:
    """For a process that failed before it had imported anything of the backend."""
    if backend.python is None or backend.suite_kind or backend.environment:
        return replace(failure, context="on start-up")
    requirement = "Python 3.11 or later" if backend.target else "this version of algorace"
    message = f"{backend.python} could not start a worker; it needs {requirement}"
    return Failure("unavailable", message, failure.detail)
