"""The host's side of the conformance checks: a child process for each backend."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algorace.errors import InputError, format_unknown_name
from algorace.grouping import group_by
from algorace.machine import get_default_memory_limit
from algorace.plugins.registry import all_algorithms
from algorace.process.launcher import Launcher
from algorace.process.supervision import Limits, SupervisedProcess
from algorace.records import Backend, Case, Standing
from algorace.runner.preparation import make_task
from algorace.runner.survey import BackendInspector
from algorace.suite.entries import list_installed_backends
from algorace.validation.protocol import CheckConformance, ConformanceResult
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import DescribeEnvironment, Task

CONFORMANCE_SERVICE = "algorace.validation.conformance_server:ConformanceServer"
TIMEOUT_SECONDS = 60.0
THREAD_COUNT = 2


@dataclass(frozen=True)
class ConformanceTarget:
    """One backend's algorithm, to be checked."""

    label: str
    backend: Backend
    reference: Backend | None
    task: Task
    required: bool


def list_installed_targets(names: Sequence[str], launcher: Launcher) -> Iterator[ConformanceTarget]:
    """Every algorithm of these backends, or else of all the installed ones."""
    known = list_installed_backends()
    for name in names:
        if name not in known and not Backend.at(name).path:
            raise InputError(format_unknown_name("backend", name, known))
    algorithms = all_algorithms()
    with BackendInspector(launcher, TIMEOUT_SECONDS) as inspector:
        for backend in map(Backend.at, names or known):
            try:
                supported = list(inspector.list_algorithms(backend, algorithms))
            except WorkerError:
                supported = algorithms[:1]  # Checking any one of them reports the failed import.
            for problem, algorithm in supported:
                task = Task(problem, algorithm, {}, "", TIMEOUT_SECONDS)
                yield ConformanceTarget(
                    backend.name, backend, known.get("python"), task, bool(names)
                )


def list_suite_targets(cases: Sequence[Case]) -> list[ConformanceTarget]:
    """Each backend and algorithm of a suite once, with its smallest case as the pattern."""
    targets = {}
    for case in sorted(cases, key=lambda case: -case.input_bytes):
        for entry in case.entries:
            # Generated inputs need algorace itself, which a built environment lacks.
            # An entry's variables are not stored, so they cannot be set again here.
            has_variables = entry.runtime and entry.runtime.variables
            if entry.backend.environment or entry.backend.suite_kind or has_variables:
                continue
            named = [
                e.backend
                for e in case.entries
                if (e.label, e.algorithm) == (case.reference, entry.algorithm)
            ]
            reference = named[0] if named else list_installed_backends().get("python")
            task, benchmark = make_task(case, entry), case.benchmark if entry.backend.target else ""
            targets[entry.backend, task.problem, task.algorithm, benchmark] = ConformanceTarget(
                entry.process, entry.backend, reference, task, entry.required
            )
    return list(targets.values())


def _start_server(target: ConformanceTarget, launcher: Launcher) -> SupervisedProcess:
    backend = target.backend
    process = launcher.start_process(
        CONFORMANCE_SERVICE,
        target.label,
        python=backend.python,
        threads=THREAD_COUNT,
        variables=launcher.get_backend_variables(backend),
    )
    process.send_request(DescribeEnvironment())
    return process


def check_targets(
    targets: Sequence[ConformanceTarget], launcher: Launcher, example_count: int
) -> Iterator[tuple[ConformanceTarget, ConformanceResult]]:
    limits = Limits(memory_bytes=get_default_memory_limit())
    for backend, backend_targets in group_by(targets, lambda target: target.backend).items():
        process = None
        for target in backend_targets:
            try:
                if process is None or not process.is_alive:
                    process = _start_server(target, launcher)
            except WorkerError as error:
                python = backend.python or "this interpreter"
                message = f"generated inputs need this version of algorace in {python}"
                status = Standing(
                    "skipped" if backend.target else "unavailable", message, error.failure.detail
                )
                yield target, ConformanceResult(status)
                continue
            scripts = deque([""], maxlen=1)
            request = CheckConformance(target.task, backend, target.reference, example_count)
            try:
                result = process.send_request(request, limits, scripts.append)
            except WorkerError as error:
                standing = Standing(
                    error.failure.status, error.failure.message, error.failure.detail
                )
                result = ConformanceResult(standing, 0, scripts[0])
            yield target, result
        if process:
            process.close()
