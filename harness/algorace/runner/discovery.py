"""From a pytest or asv suite to cases, by asking a worker in each environment what it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from algorace.errors import InputError
from algorace.grouping import group_by
from algorace.process.concurrency import run_concurrently
from algorace.process.launcher import Launcher
from algorace.process.pool import WorkerPool, make_worker_key
from algorace.process.supervision import Limits
from algorace.records import Case, Entry
from algorace.suite.loading import MAX_CASES
from algorace.suite.selection import NoBenchmarkError, Selection, select_cases
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import ListBenchmarks, ListedBenchmark


def _list_benchmarks(template: Case, pool: WorkerPool, launcher: Launcher) -> list[ListedBenchmark]:
    """Those that any entry has. A module that does not import counts only if none has its own."""
    listings: dict[str, list[ListedBenchmark]] = {entry.label: [] for entry in template.entries}
    causes = []

    def list_entry(entry: Entry) -> None:
        try:
            worker = pool.get_worker(template, make_worker_key(template, entry), 0)
            limits = Limits(timeout=10 * template.measure.timeout)
            listings[entry.label] = worker.process.send_request(ListBenchmarks(), limits)
        except WorkerError as error:
            log = error.failure.detail or launcher.logs[entry.process].text
            causes.append(f"{entry.label}: {error}\n{log}".strip())

    run_concurrently(partial(list_entry, entry) for entry in template.entries)
    found = {each.selector: each for listing in reversed(listings.values()) for each in listing}
    names = [each.name for each in found.values() if not each.is_module]

    def is_redundant(module: ListedBenchmark) -> bool:
        prefixes = tuple(module.name + separator for separator in ("::", ".", "/"))
        return module.is_module and any(name.startswith(prefixes) for name in names)

    if not found:
        raise NoBenchmarkError("\n".join([f"found no benchmark in {template.benchmark}", *causes]))
    if len(found) > MAX_CASES:
        raise InputError(f"{len(found):,} benchmarks are past the limit of {MAX_CASES:,}")
    return [each for each in found.values() if not is_redundant(each)]


def _make_case(template: Case, listed: ListedBenchmark) -> Case:
    return replace(
        template,
        benchmark=listed.name,
        name=listed.case,
        entries=tuple(replace(entry, selector=listed.selector) for entry in template.entries),
        code_digest=listed.code_digest,
        unit=listed.unit,
        phases=() if listed.unit else template.phases,
    )


def _make_group_case(template: Case, group: Sequence[ListedBenchmark]) -> Case:
    """Tests that race each other need a process each, since only one can be set up at a time."""
    (entry,) = template.entries
    names = [listed.name.rpartition("::")[2] for listed in group]
    labels = names if len(set(names)) == len(names) else [listed.name for listed in group]
    entries = [
        replace(
            entry,
            label=label,
            process=f"{entry.process} {index + 1}" if index else entry.process,
            selector=listed.selector,
        )
        for index, (label, listed) in enumerate(zip(labels, group, strict=True))
    ]
    return replace(
        template,
        benchmark=group[0].group or group[0].name,
        name=group[0].case,
        entries=tuple(entries),
        baseline=labels[0],
        reference=labels[0],
        allows_different_answers=True,
    )


def _make_cases(template: Case, benchmarks: Sequence[ListedBenchmark]) -> Iterator[Case]:
    if len(template.entries) > 1:
        yield from (_make_case(template, listed) for listed in benchmarks)
        return
    groups = group_by(benchmarks, lambda b: (b.group, b.case) if b.group else b.selector)
    for group in groups.values():
        yield _make_group_case(template, group) if group[0].group else _make_case(template, *group)


def discover_cases(
    template: Case, selection: Selection, pool: WorkerPool, launcher: Launcher
) -> list[Case]:
    """`template` has an entry for each environment, and stands for every benchmark of its suite."""
    benchmarks = _list_benchmarks(template, pool, launcher)
    try:
        return select_cases(list(_make_cases(template, benchmarks)), selection)
    except NoBenchmarkError:
        # The keyword may name a benchmark of a module that does not import, so report that error.
        if modules := [listed for listed in benchmarks if listed.is_module]:
            return list(_make_cases(template, modules))
        raise
