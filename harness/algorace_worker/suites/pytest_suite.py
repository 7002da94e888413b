"""A pytest session that stays open, and runs one of its tests whenever the host asks."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from algorace_worker.errors import Unsupported
from algorace_worker.failures import Failure, WorkerError
from algorace_worker.functions import Answer
from algorace_worker.materialize import inspect_result
from algorace_worker.phases import ORIGINAL_CLOCKS
from algorace_worker.protocol import SCRATCH_VARIABLE, ListedBenchmark, LoadBackend
from algorace_worker.redaction import redact_text, shorten_text
from algorace_worker.serialization import compute_digest
from algorace_worker.suites.pytest_fixture import (
    BenchmarkFixture,
    BenchmarkRequest,
    summarize_times,
)
from algorace_worker.suites.workload import (
    SuiteCall,
    SuiteLoader,
    make_answer,
    seed_global_generators,
)

NAMES = ("benchmark", "codspeed_benchmark")
"""Of the fixtures, and of the markers."""
OPTIONS = [
    # A project's `addopts` are for its tests, and may start other processes or trace coverage.
    *("-o", "addopts=", "-o", "strict_config=false", "-o", "strict_markers=false"),
    *("--capture=no", "--assert=plain", "--continue-on-collection-errors", "--tb=short", "-qq"),
    *(f"-pno:{name}" for name in ("benchmark", "codspeed", "timeout", "randomly", "faulthandler")),
    "-Wignore::pytest.PytestUnknownMarkWarning",
    "-Wignore::pytest.PytestConfigWarning",
]

Handler = Callable[[BenchmarkFixture, BenchmarkRequest], Any]


def _make_failure(report: Any) -> Failure:
    if report.skipped:
        is_expected_failure = hasattr(report, "wasxfail")
        reason = f"xfail {report.wasxfail}" if is_expected_failure else report.longrepr[2]
        return Failure("skipped", shorten_text(reason.removeprefix("Skipped: ")))
    text = redact_text(report.longreprtext)
    lines = text.splitlines()
    index = next((i for i in reversed(range(len(lines))) if re.match(r"E   \S", lines[i])), None)
    if index is None:
        return Failure("error", f"failed: {shorten_text(text)}", text)
    cause = lines[index][4:]
    if cause == "AssertionError":
        # Assertions are not rewritten, so the message is the line that failed.
        cause = next(line for line in lines[index - 1 :: -1] if line.strip(" ^~")).strip()
    return Failure("error", f"failed: {cause[:300]}", text)


def _digest_test(item: Any) -> str:
    with contextlib.suppress(OSError, TypeError):
        return compute_digest(inspect.getsource(item.function).encode())
    return ""


class PytestLoader(SuiteLoader):
    """Also a pytest plugin."""

    def __init__(self, request: LoadBackend) -> None:
        self._path = Path(str(request.path))
        self._items: dict[str, Any] = {}
        self._collection_failures: dict[str, Failure] = {}
        self._handler: Handler
        self._serve_requests: Callable[[], None] | None = None
        self._error: BaseException | None = None
        """What the harness raised inside a test, where pytest would take it for a failure."""

    @staticmethod
    def preload_problem(problem: str, algorithm: str) -> None:
        import_module("_pytest.python")

    def run_session(self, serve_requests: Callable[[], None]) -> None:
        # Nothing is written into the user's project.
        sys.dont_write_bytecode = True
        os.environ.pop("PYTEST_ADDOPTS", None)
        cache_directory = f"cache_dir={Path(os.environ[SCRATCH_VARIABLE], 'pytest-cache')}"
        self._serve_requests = serve_requests
        code = pytest.main([*OPTIONS, "-o", cache_directory, str(self._path)], plugins=[self])
        if self._serve_requests is not None:
            raise WorkerError(Failure("error", f"pytest did not start (exit code {int(code)})"))

    def pytest_addhooks(self, pluginmanager: Any) -> None:
        # A conftest.py may implement these, and pytest refuses hooks that it does not know.
        with contextlib.suppress(ImportError):
            pluginmanager.add_hookspecs(import_module("pytest_benchmark.hookspec"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> None:
        # As under `python -m pytest`, but last.
        sys.path.append(str(early_config.rootpath))
        text = early_config.inipath.read_text() if early_config.inipath else ""
        if match := re.search(r"--import-mode\W+(importlib|append)", text):
            early_config.known_args_namespace.importmode = match[1]
            args.append(f"--import-mode={match[1]}")

    def pytest_configure(self, config: Any) -> None:
        for name in NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._collection_failures[report.nodeid] = _make_failure(report)

    def pytest_runtestloop(self, session: Any) -> bool:
        self._items = {
            item.nodeid: item
            for item in session.items
            if any(
                n in getattr(item, "fixturenames", ()) or item.get_closest_marker(n) for n in NAMES
            )
        }
        serve_requests, self._serve_requests = self._serve_requests, None
        assert serve_requests is not None
        serve_requests()
        return True

    @pytest.fixture
    def benchmark(self, request: Any) -> BenchmarkFixture:
        return BenchmarkFixture(request.node, self._handler)

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return benchmark

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        """With only the marker, pytest-codspeed times the whole test."""
        if any(name in pyfuncitem.fixturenames for name in NAMES):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        BenchmarkFixture(pyfuncitem, self._handler)(functools.partial(pyfuncitem.obj, **arguments))
        return True

    def _run_test(self, selector: str, handler: Handler, *, is_checked: bool = False) -> None:
        """Run a test with its fixtures. `handler` stands for its benchmark call.

        Unless `is_checked`, a failure after that call is ignored, as the test may count the calls.
        """
        if selector not in self._items:
            failures = self._collection_failures.items()
            failure = next((f for nodeid, f in failures if selector.startswith(nodeid)), None)
            raise WorkerError(failure or Failure("skipped", "is not collected here"))
        item, is_called, self._error = self._items[selector], False, None

        def handle_call(fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            nonlocal is_called
            is_called = True
            fixture.stats = summarize_times([0.0])
            try:
                return handler(fixture, request)
            except BaseException as error:
                self._error = None if is_checked else error
                raise

        self._handler = handle_call
        seed_global_generators()
        # Fixtures of a wider scope than the function stay set up, for as long as tests use them.
        item.session._setupstate.teardown_exact(item)
        reports = runtestprotocol(item, log=False, nextitem=item.parent)
        if self._error:
            raise self._error
        for report in reports:
            if not report.passed and (is_checked or not is_called):
                raise WorkerError(_make_failure(report))
        if not is_called:
            raise Unsupported("never calls its `benchmark` fixture")

    def check_benchmark(self, selector: str) -> None:
        def run_as_written(fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            result, times = request.run_as_written()
            fixture.stats = summarize_times(times)
            return result

        self._run_test(selector, run_as_written, is_checked=True)

    def compute_answer(self, selector: str) -> Answer | None:
        answers = []

        def record_answer(_fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            result = request.make_call().call_once()
            answers.append(make_answer(result))
            request.finish_round()
            return result

        self._run_test(selector, record_answer)
        return answers[0]

    def enter_benchmark(self, selector: str, use_call: Callable[[SuiteCall], Any]) -> None:
        single_use_requests = []

        def use_request(_fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            if request.is_single_use:
                single_use_requests.append(request)
                return request.run_as_written()[0]
            try:
                return use_call(request.make_call())
            finally:
                request.finish_round()

        self._run_test(selector, use_request)
        if single_use_requests:
            time_test = functools.partial(self._time_single_use, selector)
            use_call(SuiteCall(time_test, returns_seconds=True))

    def _time_single_use(self, selector: str) -> float:
        """Run the test again, to have new arguments for its one call."""
        times = []

        def time_call(_fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            start = ORIGINAL_CLOCKS[0]()
            result = request.target(*request.args, **request.kwargs or {})
            times.append(ORIGINAL_CLOCKS[0]() - start)
            times[0] += inspect_result(result, None, times[0])[2]
            return result

        self._run_test(selector, time_call)
        return times[0]

    def _find_group(self, item: Any) -> str | None:
        """The group of the marker, or the one that the test assigns before its call."""
        groups = [BenchmarkFixture(item, lambda *_: None).group]

        def record_group(fixture: BenchmarkFixture, request: BenchmarkRequest) -> Any:
            groups.append(fixture.group)
            return request.make_call().call_once()

        code = getattr(inspect.unwrap(item.function), "__code__", None)
        if code and "group" in code.co_names:
            with contextlib.suppress(Exception):
                self._run_test(item.nodeid, record_group)
        return None if groups[-1] is None else str(groups[-1])

    def list_benchmarks(self) -> list[ListedBenchmark]:
        benchmarks = []
        for nodeid, item in self._items.items():
            case = item.callspec.id if hasattr(item, "callspec") else ""
            name = nodeid.removesuffix(f"[{case}]")
            group = self._find_group(item)
            benchmarks.append(ListedBenchmark(nodeid, name, case, _digest_test(item), group))
        return benchmarks + [
            ListedBenchmark(nodeid, nodeid or ".", is_module=True)
            for nodeid in self._collection_failures
        ]
