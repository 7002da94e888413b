"""The requests of a process in which one backend is imported and timed."""

import contextlib
import os
import pkgutil
import sys
import time
from dataclasses import dataclass, field
from functools import partial, singledispatchmethod
from pathlib import Path
from typing import Any

from algorace_worker import forkserver, profiling, protocol, sampling
from algorace_worker.background import wait_for_idle_threads
from algorace_worker.cython_files import build_cython_file, builds
from algorace_worker.errors import Unsupported
from algorace_worker.functions import FunctionWorkload
from algorace_worker.jit import JitTimer
from algorace_worker.library import LibraryFinder, get_library_finder
from algorace_worker.loader import map_remote_path
from algorace_worker.materialize import inspect_result
from algorace_worker.object_store import ObjectStore
from algorace_worker.phases import ORIGINAL_CLOCKS, InstanceState, PhaseRunner
from algorace_worker.probing import probe_new_input
from algorace_worker.protocol import IMPORT_GRACE_SECONDS, INTERNAL_TIMEOUT_SECONDS
from algorace_worker.provenance import SourceTracker
from algorace_worker.recorder import PyperfRecorder, collect_metadata
from algorace_worker.server import Server
from algorace_worker.suites.workload import SuiteLoader, SuiteWorkload
from algorace_worker.workload import BackendLoader, Workload


@dataclass
class _OpenTask:
    task: protocol.Task
    runner: PhaseRunner
    blocking_phases: set[int] = field(default_factory=set)


class WorkerService:
    def __init__(self, server: Server) -> None:
        # If memory runs out before the host notices, the kernel should pick this process.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        self._server = server
        self._store = ObjectStore(server.scratch_directory)
        self._recorder = PyperfRecorder()
        self._sources = SourceTracker()
        self._jit_timer = JitTimer(self._start_internal_work, self._start_call)
        self._call_timeout = INTERNAL_TIMEOUT_SECONDS
        self._backend: BackendLoader | SuiteLoader
        self._tasks: dict[str, _OpenTask] = {}
        self._inputs: dict[str, Any] = {}
        self._instances: dict[str, dict[int, InstanceState]] = {}

    def _start_call(self) -> None:
        self._jit_timer.attach_listener()
        self._server.set_timeout(self._call_timeout)

    def _start_internal_work(self) -> None:
        self._server.set_timeout(INTERNAL_TIMEOUT_SECONDS)

    def _get_task(self, key: str) -> _OpenTask:
        self._call_timeout = self._tasks[key].task.timeout
        return self._tasks[key]

    def _get_function_workload(self, key: str) -> FunctionWorkload:
        workload = self._get_task(key).runner.workload
        assert isinstance(workload, FunctionWorkload)
        return workload

    @singledispatchmethod
    def handle_request(self, request: protocol.Request[Any]) -> object:
        raise TypeError(f"a worker does not handle {type(request).__name__}")

    @handle_request.register
    def _preload(self, request: protocol.Preload) -> None:
        pkgutil.resolve_name(request.loader).preload_problem(request.problem, request.algorithm)
        # Every fork then inherits the digests of these modules.
        self._sources.collect_digests()

    @handle_request.register
    def _load_backend(self, request: protocol.LoadBackend) -> float:
        os.environ.update(request.variables)
        loader_class = pkgutil.resolve_name(request.loader)
        if request.path and request.path.endswith(".pyx"):
            # Compiling is neither an import's time nor under its timeout.
            self._start_internal_work()
            build_cython_file(map_remote_path(Path(request.path)))
        self._server.set_timeout(request.timeout + IMPORT_GRACE_SECONDS)
        if request.library:
            sys.meta_path.insert(0, LibraryFinder(request.library))
        start = ORIGINAL_CLOCKS[0]()
        self._backend = loader_class(request)
        self._sources.backend_package = self._backend.package
        if isinstance(self._backend, SuiteLoader):
            self._backend.run_session(
                lambda: self._server.serve_nested(0.0, (protocol.UnloadBackend,))
            )
        return ORIGINAL_CLOCKS[0]() - start

    @handle_request.register
    def _unload_backend(self, request: protocol.UnloadBackend) -> None:
        """The request has ended the nested loops by now."""

    @handle_request.register
    def _list_benchmarks(self, request: protocol.ListBenchmarks) -> list[protocol.ListedBenchmark]:
        assert isinstance(self._backend, SuiteLoader)
        return self._backend.list_benchmarks()

    @handle_request.register
    def _measure_value(self, request: protocol.MeasureValue) -> float:
        assert isinstance(self._backend, SuiteLoader)
        self._server.set_timeout(request.task.timeout + IMPORT_GRACE_SECONDS)
        return self._backend.measure_value(request.task.selector)

    @handle_request.register
    def _has_algorithm(self, request: protocol.HasAlgorithm) -> bool:
        self._server.set_timeout(request.timeout + IMPORT_GRACE_SECONDS)
        return self._backend.has_algorithm(request.problem, request.algorithm)

    @handle_request.register
    def _get_provenance(self, request: protocol.GetProvenance) -> protocol.Provenance:
        if finder := get_library_finder():
            finder.verify_imports()
        metadata = collect_metadata() if request.includes_metadata else {}
        compile_seconds = self._jit_timer.seconds if self._jit_timer.is_attached else None
        digests = self._sources.collect_digests()
        for build in builds.values():
            compile_seconds = (compile_seconds or 0.0) + build.compile_seconds
        return protocol.Provenance(digests, metadata, compile_seconds)

    @handle_request.register
    def _open_task(self, request: protocol.OpenTask) -> bool:
        task = request.task
        if not self._has_algorithm(
            protocol.HasAlgorithm(task.problem, task.algorithm, task.timeout)
        ):
            raise Unsupported(f"does not offer {task.algorithm}")
        if isinstance(self._backend, SuiteLoader):
            forkserver.randomize_layout(request.layout_seed)
            restart_timeout = partial(self._server.set_timeout, task.timeout + IMPORT_GRACE_SECONDS)
            serve_task = partial(self._serve_task, request)
            self._backend.enter_workload(task, not request.plans, serve_task, restart_timeout)
            return False
        self._start_internal_work()
        if task.inputs not in self._inputs:
            forkserver.randomize_layout(request.layout_seed)
            self._inputs[task.inputs] = self._store.get(task.inputs)
        instances = self._instances.setdefault(task.build_key, {})
        runner = self._create_runner(task, self._inputs[task.inputs], instances)
        self._register_task(request, runner)
        if request.rotation:
            rotation = self._store.get(request.rotation)
            self._get_function_workload(task.key).set_rotation(rotation, request.layout_seed)
        if request.verifies_inputs:
            runner.save_checksum()
        return runner.workload.own_method

    def _register_task(self, request: protocol.OpenTask, runner: PhaseRunner) -> None:
        opened = self._tasks[request.task.key] = _OpenTask(request.task, runner)
        for phase_index, plan in enumerate(request.plans):
            runner.completions[phase_index] = plan.completion
            if plan.blocks:
                opened.blocking_phases.add(phase_index)

    def _serve_task(self, request: protocol.OpenTask, workload: Workload) -> Any:
        """Serve requests from inside a benchmark, whose fixtures must stay set up meanwhile.

        Returns the latest result, for the rest of the benchmark's code.
        """
        runner = PhaseRunner(workload, self._start_call)
        self._register_task(request, runner)
        self._server.serve_nested(False, (protocol.CloseTasks, protocol.OpenTask))
        self._tasks.clear()
        return runner.latest.results["call"] if runner.latest else None

    def _create_runner(
        self, task: protocol.Task, inputs: Any, instances: dict[int, InstanceState] | None = None
    ) -> PhaseRunner:
        assert not isinstance(self._backend, SuiteLoader)
        # This may run the user's generator, to rebuild arguments that could not be sent.
        self._server.set_timeout(task.timeout + IMPORT_GRACE_SECONDS)
        workload = self._backend.create_workload(task, inputs)
        self._start_internal_work()
        return PhaseRunner(workload, self._start_call, instances)

    @handle_request.register
    def _close_tasks(self, request: protocol.CloseTasks) -> None:
        self._tasks.clear()
        self._inputs.clear()
        self._instances.clear()

    @handle_request.register
    def _set_affinity(self, request: protocol.SetAffinity) -> None:
        forkserver.set_affinity(request.cpus)

    @handle_request.register
    def _run_first_call(self, request: protocol.RunFirstCall) -> float:
        runner = self._get_task(request.task_key).runner
        runner.reuse_latest_instance(request.phase_index)
        is_next = runner.latest and runner.latest.phase_index == request.phase_index - 1
        timing = runner.time_single_call(request.phase_index, runner.latest if is_next else None)
        wait_for_idle_threads()
        return timing.wall_seconds

    @handle_request.register
    def _calibrate(self, request: protocol.Calibrate) -> protocol.Calibration:
        runner = self._get_task(request.task_key).runner
        return sampling.calibrate_phase(
            self._recorder, runner, request.phase_index, request.single_call
        )

    @handle_request.register
    def _scan(self, request: protocol.Scan) -> protocol.ScanResult:
        opened = self._get_task(request.task_key)
        if request.rotation:
            opened.runner.verify_inputs()
            rotation = self._store.get(request.rotation)
            self._get_function_workload(request.task_key).set_rotation(rotation, 0)
            opened.runner.save_checksum()
        result = sampling.scan_phase(opened.runner, request)
        if result.plan.blocks:
            opened.blocking_phases.add(request.phase_index)
        return result

    @handle_request.register
    def _prepare_call(self, request: protocol.PrepareCall) -> None:
        workload = self._get_task(request.task_key).runner.workload
        assert isinstance(workload, SuiteWorkload)
        cpus = os.sched_getaffinity(0)
        forkserver.set_affinity({request.cpu})
        self._start_call()
        try:
            workload.prepare_call()
        finally:
            forkserver.set_affinity(cpus)

    @handle_request.register
    def _run_slice(self, request: protocol.RunSlice) -> protocol.SliceResult:
        opened = self._get_task(request.task_key)
        opened.runner.reuse_latest_instance(request.phase_index)
        return sampling.record_slice(
            self._recorder,
            opened.runner,
            request.phase_index,
            request.loops,
            warmup_loops=request.warmup_loops,
            blocks=request.phase_index in opened.blocking_phases,
        )

    @handle_request.register
    def _prepare_profiling(self, request: protocol.PrepareProfiling) -> protocol.ProfiledCode:
        runner = self._get_task(request.task_key).runner
        runner.reuse_latest_instance(request.phase_index)
        runner.time_single_call(request.phase_index)
        profiling.allow_tracing(request.host_pid)
        return profiling.describe_code()

    @handle_request.register
    def _run_for_profile(self, request: protocol.RunForProfile) -> None:
        runner = self._get_task(request.task_key).runner
        profiling.run_calls(runner, request.phase_index, request.seconds)

    @handle_request.register
    def _audit(self, request: protocol.Audit) -> protocol.AuditResult:
        return self._audit_runner(self._get_task(request.task_key).runner)

    def _audit_runner(self, runner: PhaseRunner) -> protocol.AuditResult:
        suspicion = _find_patched_clock()
        state = runner.finish_phases()
        for name, result in state.results.items():
            state.results[name], completion, _ = inspect_result(result, None, float("inf"))
            # A JAX array stays what it is once it is ready, so only a replacement counts.
            if completion.has_lazy_values and state.results[name] is not result:
                suspicion = (
                    f"{name} returns a lazy value on some calls only, so its work was not timed"
                )
        output = runner.gather_output()
        self._start_internal_work()
        reference = self._store.put(output)
        runner.verify_inputs()
        workload = runner.workload
        hook_seconds = workload.hook_seconds if isinstance(workload, FunctionWorkload) else {}
        return protocol.AuditResult(reference, suspicion, hook_seconds)

    @handle_request.register
    def _probe(self, request: protocol.Probe) -> protocol.AuditResult:
        opened = self._get_task(request.task_key)
        runner = self._create_runner(opened.task, self._store.get(request.new_inputs))
        runner.completions.update(opened.runner.completions)
        runner.save_checksum()
        compile_seconds = self._jit_timer.seconds
        suspicion = probe_new_input(
            opened.runner, runner, request.steady_seconds, request.was_flagged
        )
        if self._jit_timer.seconds > compile_seconds:
            suspicion = None  # The new input needed a new signature, which is no cache of answers.
        return protocol.AuditResult(self._audit_runner(runner).output, suspicion)

    @handle_request.register
    def _run_rotation(self, request: protocol.RunRotation) -> protocol.ObjectRef:
        workload = self._get_function_workload(request.task_key)
        rotation = self._store.get(request.rotation)
        self._start_call()
        return self._store.put(workload.run_rotation(rotation))

    @handle_request.register
    def _measure_noise(self, request: protocol.MeasureNoise) -> protocol.ObjectRef:
        workload = self._get_function_workload(request.task_key)
        inputs = self._store.get(request.inputs)
        self._server.set_timeout(10 * self._call_timeout)
        return self._store.put(workload.measure_noise(inputs))


def _find_patched_clock() -> str | None:
    if time.perf_counter is ORIGINAL_CLOCKS[0]:
        return None
    return "replaced the clock time.perf_counter, so times in its process cannot be trusted"
