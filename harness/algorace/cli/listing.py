"""`algorace list`: which backend has which algorithm."""

import inspect
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from algorace.cli.console import make_console, print_table, printable
from algorace.errors import AlgoraceError
from algorace.plugins import registry
from algorace.problem import Algorithm, Problem, Settings
from algorace.process.launcher import Launcher
from algorace.records import Backend
from algorace.runner.survey import BackendInspector, SupportedAlgorithms
from algorace.suite.document import read_document
from algorace.suite.entries import list_installed_backends
from algorace.suite.sweeps import format_setting
from algorace_worker.failures import Failure, WorkerError

IMPORT_TIMEOUT_SECONDS = 60


def _format_settings(model: type[Settings]) -> str:
    return ", ".join(
        name
        if field.is_required() or field.default is None or field.default_factory
        else f"{name}={format_setting(field.default)}"
        for name, field in model.model_fields.items()
        if name not in ("seed", "threads")
    )


def _survey_backends(backends: Mapping[str, Backend]) -> dict[str, SupportedAlgorithms | Failure]:
    algorithms = registry.all_algorithms()
    found: dict[str, SupportedAlgorithms | Failure] = {}
    with Launcher() as launcher, BackendInspector(launcher, IMPORT_TIMEOUT_SECONDS) as inspector:
        for name, backend in backends.items():
            try:
                found[name] = inspector.list_algorithms(backend, algorithms)
            except WorkerError as error:
                found[name] = error.failure
    return found


def _print_algorithm(
    console: Console,
    problem: Problem,
    algorithm: Algorithm[Any, Any],
    survey: Mapping[str, SupportedAlgorithms | Failure],
) -> None:
    key = problem.name, algorithm.name
    backends = [
        f"{name} ({failure.status})" if (failure := supported[key]) else name
        for name, supported in survey.items()
        if not isinstance(supported, Failure) and key in supported
    ]
    summary = (inspect.getdoc(algorithm) or "").partition("\n")[0]
    data = [f"generator: {name}" for name in algorithm.generators]
    data += [f"{name}: PATH" for name in algorithm.readers]
    console.print(f"  {algorithm.name}: {summary}")
    console.print(f"    backends  {', '.join(backends) or 'your own, as file.py:name'}")
    console.print(f"    params    {_format_settings(algorithm.params) or 'none'}")
    console.print(f"    data      {', '.join(data)}")


def _format_backend_state(supported: SupportedAlgorithms | Failure) -> str:
    failures = [supported] if isinstance(supported, Failure) else filter(None, supported.values())
    causes = dict.fromkeys(f"{failure.status}: {failure.format_message()}" for failure in failures)
    return "; ".join(causes) or "ok"


def print_listing() -> None:
    console = make_console()
    problems = []
    for name in registry.list_problem_names():
        try:
            problems.append(registry.load_problem(name))
        except AlgoraceError as error:
            console.print(printable(f"problem {name}: {error}"), style="red")
    survey = _survey_backends(list_installed_backends())
    for problem in problems:
        console.print(f"Problem {problem.name}", style="bold")
        for algorithm in problem.algorithms:
            _print_algorithm(console, problem, algorithm, survey)
        console.print()
    points = registry.get_entry_points("algorace")
    states = {name: _format_backend_state(supported) for name, supported in survey.items()}
    backends = (
        (
            [name, registry.get_distribution_name(points[name]), state],
            "" if state == "ok" else "yellow",
        )
        for name, state in states.items()
    )
    print_table(console, ["Backend", "From", "State"], backends)
    console.print()
    suites = (
        ([name, read_document(path).content.get("description", "")], "")
        for name, path in registry.find_bundled_suites().items()
    )
    print_table(console, ["Suite", "Description"], suites)
