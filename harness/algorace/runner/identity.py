"""Case keys, and the choice of stored rounds that still count.

A key covers the workload, the implementations and the environment. It holds no absolute path and
no host name, so a run resumes in another checkout or container on the same hardware.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from algorace.analysis.results import CaseResults
from algorace.digests import digest_json
from algorace.process.launcher import get_runtime_settings
from algorace.records import BENIGN, Case, Machine, Round
from algorace.runner.planning import plan_round
from algorace_worker.protocol import Environment
from algorace_worker.provenance import digest_source


def _make_paths_relative(value: Any, directory: Path) -> Any:
    if isinstance(value, dict):
        return {key: _make_paths_relative(item, directory) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_make_paths_relative(item, directory) for item in value]
    is_path = isinstance(value, str) and value.startswith("/")
    return os.path.relpath(value, directory) if is_path else value


def assign_case_keys(
    cases: Sequence[Case],
    suite_directory: Path,
    environments: Mapping[str | None, Environment | None],
    machine: Machine | None,
) -> list[Case]:
    """`machine` is `None` for a cluster. The order of a case's entries does not count."""
    environment = environments[None]
    assert environment is not None
    hardware = machine and [machine.cpu, machine.cores, machine.system, machine.memory_bytes >> 30]
    host_digest = digest_json([asdict(environment), hardware, get_runtime_settings()])

    def assign_key(case: Case) -> Case:
        workload = [case.title, case.problem, case.algorithm, case.input_digest, case.data]
        implementations = {}
        for entry in case.entries:
            other = environments.get(entry.backend.python or "")
            implementations[entry.label] = [
                asdict(entry.backend),
                entry.params,
                entry.selector,
                entry.algorithm,
                other and asdict(other),
            ]
        parts = [[*workload, asdict(case.measure)], implementations]
        digests = [digest_json(_make_paths_relative(part, suite_directory)) for part in parts]
        return replace(case, key=digest_json([*digests, host_digest]))

    return list(map(assign_key, cases))


def resume_cases(
    cases: Sequence[Case], stored_rounds: Mapping[str, list[Round]], suite_directory: Path
) -> list[CaseResults]:
    """Keep a case's stored rounds, unless something failed in it or its code has changed."""
    digest_file = cache(digest_source)
    case_results = []
    for case in cases:
        results = CaseResults(case, stored_rounds.get(case.key, []))
        has_failure = not results.ok_labels or any(
            standing.status not in BENIGN
            or (standing.status == "unavailable" and case.get_entry(label).required)
            for label, standing in results.standings.items()
        )
        sources = results.sources.items()
        if has_failure or any(digest_file(suite_directory / path) != d for path, d in sources):
            results = CaseResults(case)
        elif results.is_finished and (
            plan_round(case, results.rounds) or _has_new_reference(results)
        ):
            # The suite now asks another question of the same timings, such as a new gate.
            results.rounds[-1] = replace(results.rounds[-1], final=False)
        case_results.append(results)
    return case_results


def _has_new_reference(results: CaseResults) -> bool:
    standings, reference = results.standings, results.case.reference
    if all(standings[label].agreement == "exact" for label in results.ok_labels):
        return False
    return reference in results.ok_labels and reference != results.rounds[-1].reference
