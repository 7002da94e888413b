"""From a suite's cases to cases that can be measured: entries chosen, and inputs made."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from algorace.digests import digest_json
from algorace.errors import InputError
from algorace.plugins.registry import load_algorithm
from algorace.process.launcher import Launcher
from algorace.process.validation_client import ValidationClient
from algorace.records import Backend, Case, Entry
from algorace.runner.survey import BackendInspector
from algorace.suite.loading import Suite
from algorace.validation.protocol import AdmitTasks, GeneratedInputs, GenerateInputs
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import Task


def make_task(case: Case, entry: Entry) -> Task:
    algorithm = case.get_algorithm(entry)
    query_time = load_algorithm(case.problem, algorithm).params.list_query_time_fields()
    build_params = {key: value for key, value in entry.params.items() if key not in query_time}
    build = [case.benchmark, case.inputs, case.data, build_params, asdict(case.measure)]
    return Task(
        case.problem,
        algorithm,
        entry.params,
        case.inputs,
        case.measure.timeout,
        key=digest_json([case.title, entry.label]),
        # A worker can have only one benchmark of an existing suite set up.
        build_key=digest_json([*build, case.name] if entry.selector else build),
        selector=entry.selector,
    )


def drop_unsupported_entries(suite: Suite, launcher: Launcher) -> list[Case]:
    """In benchmarks that name no backends, drop those that lack the algorithm."""
    cases = [case for case in suite.cases if case.benchmark in suite.auto_backend_benchmarks]
    if not cases:
        return list(suite.cases)
    algorithms = list(dict.fromkeys((case.problem, case.algorithm) for case in cases))
    unsupported: set[tuple[Backend, str, str]] = set()
    with BackendInspector(launcher, max(case.measure.timeout for case in cases)) as inspector:
        for backend in dict.fromkeys(entry.backend for case in cases for entry in case.entries):
            if backend.environment:
                continue
            try:
                supported = inspector.list_algorithms(backend, algorithms)
            except WorkerError:
                continue  # It stays in, and its rows say what is wrong with it.
            unsupported.update((backend, *key) for key in algorithms if key not in supported)

    def drop_entries(case: Case) -> Case:
        if case.benchmark not in suite.auto_backend_benchmarks:
            return case
        key = case.problem, case.algorithm
        entries = (entry for entry in case.entries if (entry.backend, *key) not in unsupported)
        return replace(case, entries=tuple(entries))

    kept_cases = []
    for case in map(drop_entries, suite.cases):
        if case.entries:
            kept_cases.append(case)
        elif case.gates:
            raise InputError(f"{case.title} has a gate, but no backend offers {case.algorithm}")
    if not kept_cases:
        raise InputError("none of these backends offers an algorithm of the suite")
    return kept_cases


def generate_inputs(
    cases: Sequence[Case], validator: ValidationClient, on_status: Callable[[str], None]
) -> list[Case]:
    """Make each distinct input once, so that a bad file stops the run before any timing."""
    generated: dict[str, GeneratedInputs] = {}
    prepared_cases = []
    for case in cases:
        source = load_algorithm(case.problem, case.algorithm).source(case.source)
        key = json.dumps(
            [source.__module__, source.__qualname__, case.data, case.has_environments],
            sort_keys=True,
        )
        if key not in generated:
            on_status(f"making inputs for {case.title}")
            request = GenerateInputs(
                case.problem, case.algorithm, case.source, case.data, case.has_environments
            )
            generated[key] = validator.send_request(
                request, case, "making the inputs", on_status, InputError
            )
        reference = generated[key].reference
        case = replace(
            case,
            inputs=reference.name,
            input_digest=reference.digest,
            input_bytes=reference.size_bytes,
            input_files=reference.files,
            notes=generated[key].notes,
        )
        tasks = {
            digest_json([entry.algorithm, entry.params]): make_task(case, entry)
            for entry in case.entries
        }
        validator.send_request(
            AdmitTasks(tuple(tasks.values())), case, "checking the inputs", None, InputError
        )
        prepared_cases.append(case)
    return prepared_cases
