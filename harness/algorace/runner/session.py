"""Measuring a whole suite into a run directory."""

from collections.abc import Callable, Sequence
from functools import partial

from algorace.analysis.results import CaseResults
from algorace.environments.cache import Cache
from algorace.errors import InputError
from algorace.machine import describe_machine, get_cpu_count
from algorace.process.concurrency import run_concurrently
from algorace.process.pool import make_worker_key
from algorace.records import Case
from algorace.runner.dask.dispatch import Cluster
from algorace.runner.discovery import discover_cases
from algorace.runner.environments import build_environments, describe_entries
from algorace.runner.identity import assign_case_keys, resume_cases
from algorace.runner.local import execute_batch, make_batches
from algorace.runner.planning import MIN_SLOTS
from algorace.runner.preparation import drop_unsupported_entries, generate_inputs
from algorace.runner.processes import RunProcesses
from algorace.runner.profiling import profile_cases
from algorace.runner.progress import ProgressListener
from algorace.storage.manifest import create_manifest
from algorace.storage.run_directory import RunDirectory
from algorace.suite.loading import Suite
from algorace.suite.selection import finalize_cases


def find_cases(suite: Suite, processes: RunProcesses, listener: ProgressListener) -> list[Case]:
    """Build the environments, and ask them what they can run."""
    launcher = processes.launcher
    for warning in suite.warnings:
        listener.on_warning(warning)
    suite = build_environments(suite, launcher.resources.enter_context(Cache()), launcher, listener)
    listener.on_status("looking for backends")
    cases = drop_unsupported_entries(suite, launcher)
    if cases[0].is_from_existing_suite:
        pool = processes.get_pool(cases[0])
        cases = discover_cases(cases[0], suite.selection, pool, launcher)
    return finalize_cases(cases, suite.selection)


def _record_profiles(
    case_results: Sequence[CaseResults],
    suite: Suite,
    run_directory: RunDirectory,
    processes: RunProcesses,
    listener: ProgressListener,
) -> None:
    errors = set()
    for batch in make_batches(case_results):
        with processes.use_pool([results.case for results in batch]) as pool:
            for profile in profile_cases(batch, pool, str(suite.directory)):
                run_directory.append_profile(profile)
                listener.on_status(f"profiling {profile.label}")
                if profile.error and profile.error not in errors:
                    errors.add(profile.error)
                    listener.on_warning(f"no profile of {profile.label}: {profile.error}")


def measure_suite(
    suite: Suite,
    run_directory: RunDirectory,
    processes: RunProcesses,
    listener: ProgressListener,
    command: str,
    cluster: Cluster | None = None,
    before_timing: Callable[[], None] = lambda: None,
) -> None:
    if cluster and any(
        case.has_environments or case.is_from_existing_suite or "/" in case.problem
        for case in suite.cases
    ):
        raise InputError(
            "a cluster cannot run built environments, a problem file, or pytest or asv suites"
        )
    if cluster and suite.selection.profile:
        raise InputError("--profile samples processes on this machine, so it cannot use a cluster")
    launcher = processes.launcher
    launcher.suite_directory = suite.directory
    validator = processes.validator
    cases = find_cases(suite, processes, listener)
    if cluster:
        cluster.verify_versions(cases)
    elif get_cpu_count() > 1:
        # The first templates start up beside the validation server.
        case = cases[0]
        pool, key = processes.get_pool(case), make_worker_key(case, case.entries[0])
        slots = range(min(case.measure.rounds or MIN_SLOTS, MIN_SLOTS))
        run_concurrently(
            [
                processes.describe_host,
                *(partial(pool.start_template, case, key, slot) for slot in slots),
            ]
        )
    machine = describe_machine(processes.describe_host().packages)
    cases = generate_inputs(cases, validator, listener.on_status)
    environments = processes.describe_interpreters(cases)
    cases = [describe_entries(case, environments) for case in cases]
    cases = assign_case_keys(cases, suite.directory, environments, None if cluster else machine)
    case_results = resume_cases(cases, run_directory.read_rounds(), suite.directory)
    manifest = create_manifest(suite.name, suite.description, command, machine, cases, suite.charts)
    run_directory.begin_run(manifest, [each.case.key for each in case_results if not each.rounds])
    before_timing()
    listener.on_run_start(run_directory.path, case_results)
    try:
        if cluster:
            cluster.execute_cases(
                case_results, str(suite.directory), launcher, run_directory, listener
            )
            return
        results_by_key = {results.case.key: results for results in case_results}
        for batch in make_batches(case_results):
            with processes.use_pool([results.case for results in batch]) as pool:
                directory = str(suite.directory)
                for round_ in execute_batch(
                    batch, pool, validator, directory, listener.on_round_start, listener.on_status
                ):
                    run_directory.append_round(round_)
                    listener.on_round_end(results_by_key[round_.case])
        if suite.selection.profile:
            _record_profiles(case_results, suite, run_directory, processes, listener)
    finally:
        run_directory.save_logs({name: log.text for name, log in launcher.logs.items()})
