"""An asv project's benchmarks, as `asv_runner` finds them and sets them up."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import os
import pickle
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from algorace_worker.errors import PluginError, Unsupported
from algorace_worker.failures import Failure, WorkerError, classify_exception
from algorace_worker.protocol import SCRATCH_VARIABLE, ListedBenchmark, LoadBackend
from algorace_worker.redaction import redact_text
from algorace_worker.serialization import compute_digest
from algorace_worker.suites.workload import SuiteCall, SuiteLoader, seed_global_generators

_RUN_IN_NEW_PROCESS = (
    "import sys; sys.path[:0] = sys.argv.pop().split(':'); "
    "from asv_runner.run import _run; _run(sys.argv[1:])"
)


def _list_combinations(benchmark: Any) -> list[str]:
    """A name for each combination of the parameters, in `asv_runner`'s order."""
    return [
        ",".join(map("=".join, zip(benchmark.param_names, values, strict=True)))
        for values in itertools.product(*benchmark.params)
    ]


class AsvLoader(SuiteLoader):
    def __init__(self, request: LoadBackend) -> None:
        name, path = request.name, str(request.path)
        self._root = Path(path)
        self._import_failures: dict[str, Failure] = {}
        # asv runs benchmarks in a temporary directory, where `setup_cache` may leave files.
        self._directory = Path(os.environ[SCRATCH_VARIABLE], f"asv-{compute_digest(name.encode())}")
        self._directory.mkdir(exist_ok=True)
        os.chdir(self._directory)
        sys.dont_write_bytecode = True
        import_module("asv_runner._aux").update_sys_path(path)
        self._import_modules(self._root.name)

    @staticmethod
    def preload_problem(problem: str, algorithm: str) -> None:
        import_module("asv_runner.discovery")

    def _import_modules(self, module_name: str) -> None:
        """`asv_runner` would only print an import error, and leave the module out."""
        try:
            module = import_module(module_name)
        except BaseException as error:
            self._import_failures[module_name.partition(".")[2]] = classify_exception(error)
            return
        for child in pkgutil.iter_modules(getattr(module, "__path__", []), f"{module_name}."):
            self._import_modules(child.name)

    def _discover_benchmarks(self) -> Iterator[Any]:
        discovery = import_module("asv_runner.discovery")
        with contextlib.redirect_stderr(None):
            yield from discovery.disc_benchmarks(str(self._root), ignore_import_errors=True)

    def list_benchmarks(self) -> list[ListedBenchmark]:
        benchmarks = [
            ListedBenchmark(
                json.dumps([each.name, case]),
                each.name,
                case,
                each.version,
                unit=None if each.type == "time" else each.unit,
            )
            for each in self._discover_benchmarks()
            for case in _list_combinations(each)
        ]
        return benchmarks + [
            ListedBenchmark(json.dumps([name, ""]), name or self._root.name, is_module=True)
            for name in self._import_failures
        ]

    def _find_benchmark(self, selector: str) -> tuple[Any, int]:
        """A new instance of the benchmark, and the index of its parameters."""
        name, case = json.loads(selector)
        for module_name, failure in self._import_failures.items():
            if not module_name or f"{name}.".startswith(f"{module_name}."):
                raise WorkerError(failure)
        discovery, meta_path = import_module("asv_runner.discovery"), list(sys.meta_path)
        try:
            with contextlib.suppress(Exception):
                benchmark = discovery.get_benchmark_from_name(str(self._root), name)
                return benchmark, _list_combinations(benchmark).index(case)
        finally:
            sys.meta_path[:] = meta_path
        # The lookup above gives up at any module that does not import.
        for benchmark in self._discover_benchmarks():
            if benchmark.name == name and case in (cases := _list_combinations(benchmark)):
                return benchmark, cases.index(case)
        raise Unsupported("is not defined here, or is marked as skipped")

    def _enter_cache_directory(self, benchmark: Any) -> Any:
        """Returns what `setup_cache` gave. It runs once for each entry, as in asv."""
        key = benchmark.setup_cache_key
        directory = self._directory / compute_digest(str(key).encode())
        directory.mkdir(exist_ok=True)
        os.chdir(directory)
        if key is None:
            return None
        if not (path := directory / "cache.pickle").exists():
            seed_global_generators()
            path.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
        return pickle.loads(path.read_bytes())

    def enter_benchmark(self, selector: str, use_call: Callable[[SuiteCall], Any]) -> None:
        benchmark, index = self._find_benchmark(selector)
        benchmark.set_param_idx(index)
        benchmark.set_cache(self._enter_cache_directory(benchmark))
        arguments = benchmark._build_params()

        def prepare_call() -> tuple[Any, ...]:
            benchmark.redo_setup()
            return arguments

        seed_global_generators()
        try:
            if benchmark.do_setup():
                raise Unsupported("its `setup` or `skip_params` skips it")
            # The first request does nothing, and a rival may run between this set-up and the call.
            benchmark.redo_setup()
            if type(benchmark).__name__ == "TimerawBenchmark":
                timer, number = benchmark._get_timer(*arguments), benchmark.number or 1
                use_call(SuiteCall(lambda: timer.timeit(number) / number, returns_seconds=True))
            else:
                use_call(
                    SuiteCall(
                        benchmark.func, arguments, prepare_call if benchmark._setups else None
                    )
                )
        except import_module("asv_runner.benchmarks.mark").SkipNotImplemented as error:
            raise Unsupported(f"skips itself: {error}") from None
        finally:
            benchmark.do_teardown()

    def measure_value(self, selector: str) -> float:
        """In a new process, since `peakmem_` reports the peak of the whole process."""
        benchmark, index = self._find_benchmark(selector)
        self._enter_cache_directory(benchmark)
        lent_directory = Path(import_module("asv_runner").__path__[0]).parent
        with tempfile.NamedTemporaryFile(dir=self._directory) as result_file:
            arguments = [self._root, f"{benchmark.name}-{index}", "{}", "None", result_file.name]
            process = subprocess.run(
                [sys.executable, "-BPc", _RUN_IN_NEW_PROCESS, *map(str, arguments), lent_directory],
                capture_output=True,
                text=True,
                errors="replace",
            )
            if process.returncode:
                log = redact_text(process.stderr).strip()
                cause = log.rpartition("\n")[2][:300] or f"exit code {process.returncode}"
                raise WorkerError(Failure("error", f"failed: {cause}", log))
            value = json.load(result_file)
        if not isinstance(value, int | float):
            raise PluginError(f"returned a {type(value).__name__}, and only numbers are supported")
        if math.isnan(value):
            raise Unsupported("skips itself")
        return float(value)
