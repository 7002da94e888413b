"""Reading and validating a suite, and applying the command's options to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from algorace.columns import COLUMNS
from algorace.errors import InputError, format_unknown_name
from algorace.plugins.registry import find_bundled_suites
from algorace.records import Backend, Case, SuiteChart
from algorace.suite.benchmark import Benchmark
from algorace.suite.document import Document, read_document
from algorace.suite.entries import list_known_backends
from algorace.suite.existing import ExistingSuite, find_existing_suite
from algorace.suite.schema import ChartSpec, SuiteSpec, validate
from algorace.suite.selection import Selection, select_cases
from algorace.suite.variants import apply_variants
from algorace_worker.redaction import register_variables

MAX_CASES = 5000
MAX_ENTRIES = 200

SuiteLike = str | Path | Mapping[str, Any] | Document


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    directory: Path
    """The directory to which the suite's paths are relative."""
    cases: tuple[Case, ...]
    charts: tuple[SuiteChart, ...]
    auto_backend_benchmarks: frozenset[str]
    """Benchmarks without `backends`. Backends that lack the algorithm are dropped later."""
    project_directory: Path
    """A directory inside the project whose revisions are built."""
    requirements: tuple[str, ...] = ()
    """The packages that every built environment needs."""
    warnings: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)


def _resolve_document(suite: SuiteLike) -> Document:
    if isinstance(suite, Document):
        return suite
    if isinstance(suite, Mapping):
        return Document("suite", Path.cwd(), suite)
    path = Path(suite)
    if path.is_file():
        return read_document(path)
    bundled = find_bundled_suites()
    if str(suite) in bundled:
        return read_document(bundled[str(suite)])
    raise InputError(
        f"no suite file at {path}, and {format_unknown_name('bundled suite', str(suite), bundled)}"
    )


def _read_benchmarks(spec: SuiteSpec, document: Document) -> list[Benchmark]:
    known_backends = list_known_backends(spec.plugins, document)
    benchmarks: dict[str, Benchmark] = {}
    case_count = 0
    for index in range(len(spec.benchmarks)):
        benchmark = Benchmark(spec, index, known_backends, document)
        location = ("benchmarks", index)
        if benchmark.name in benchmarks:
            raise document.make_error(
                (*location, "name"), f"two benchmarks are named {benchmark.name!r}"
            )
        case_count += benchmark.case_count
        if case_count > MAX_CASES:
            raise document.make_error(
                location, f"{case_count:,} cases exceed the limit of {MAX_CASES:,}"
            )
        if benchmark.entry_count > MAX_ENTRIES:
            raise document.make_error(
                location, f"more backend entries than the limit of {MAX_ENTRIES}"
            )
        benchmarks[benchmark.name] = benchmark
    return list(benchmarks.values())


def _read_chart(item: object, index: int, cases: Sequence[Case], document: Document) -> SuiteChart:
    location = ("charts", index)
    spec = validate(ChartSpec, item, document, location)
    columns = {*COLUMNS}
    for case in cases:
        columns.update(f"data.{key}" for key in case.shown_data)
        columns.update(f"param.{key}" for entry in case.entries for key in entry.shown_params)
    for key in ("x", "y", "hue", "facet"):
        column = getattr(spec, key)
        # Metrics are known only once the checks have run.
        if column and column not in columns and not column.startswith("metric."):
            raise document.make_error(
                (*location, key), format_unknown_name("column", column, columns)
            )
    names = {case.benchmark for case in cases}
    for name in spec.benchmarks:
        if name not in names:
            raise document.make_error(
                (*location, "benchmarks"), format_unknown_name("benchmark", name, names)
            )
    phases = {phase for case in cases for phase in case.phases}
    if spec.phase and spec.phase not in phases:
        raise document.make_error(
            (*location, "phase"), format_unknown_name("phase", spec.phase, phases)
        )
    return SuiteChart(**dict(spec))


def _load_existing_suite(existing: ExistingSuite) -> Suite:
    """Create a suite with one placeholder case, which discovery replaces with the real ones."""
    measure = {"allow_caching": True} | ({"timeout": existing.timeout} if existing.timeout else {})
    benchmark = {"name": existing.name, "problem": "function", "backends": ["builtins:object"]}
    content = {"name": existing.name, "measure": measure, "benchmarks": [benchmark]}
    directory = existing.path if existing.path.is_dir() else existing.path.parent
    suite = load_suite(Document(existing.name, directory, content))
    backend = Backend(
        existing.kind, str(existing.path), suite_kind=existing.kind, variables=existing.variables
    )
    register_variables(existing.variables)
    (case,) = suite.cases
    entry = replace(case.entries[0], label=existing.kind, process=existing.kind, backend=backend)
    return replace(
        suite,
        cases=(replace(case, entries=(entry,), reference=entry.label),),
        project_directory=existing.project_directory,
        warnings=existing.warnings,
        requirements=existing.requirements,
    )


def load_suite(suite: SuiteLike) -> Suite:
    """Read a path, a bundled suite's name or a mapping. Raises `InputError` if it is invalid."""
    is_path = isinstance(suite, str | Path) and str(suite) not in find_bundled_suites()
    if is_path and (existing := find_existing_suite(Path(str(suite)))):
        return _load_existing_suite(existing)
    document = _resolve_document(suite)
    spec = validate(SuiteSpec, document.content, document, ())
    benchmarks = _read_benchmarks(spec, document)
    cases = tuple(case for benchmark in benchmarks for case in benchmark.iterate_cases())
    return Suite(
        name=spec.name or Path(document.name).stem,
        description=spec.description,
        directory=document.directory,
        cases=cases,
        charts=tuple(_read_chart(item, i, cases, document) for i, item in enumerate(spec.charts)),
        auto_backend_benchmarks=frozenset(
            benchmark.name for benchmark in benchmarks if not benchmark.has_explicit_backends
        ),
        project_directory=document.directory,
    )


def select(suite: Suite, selection: Selection) -> Suite:
    """Apply the command's options. A pytest or asv suite is filtered after discovery."""
    cases, variants, warnings = list(suite.cases), selection.variants, suite.warnings
    if not cases[0].is_from_existing_suite:
        cases = select_cases(cases, selection)
    if variants:
        if any(case.gates for case in cases):
            warnings += ("`expect` names the suite's own entries, so it is not checked here",)
        cases = [variant for case in cases for variant in apply_variants(case, variants)]
    cases = [replace(case, measure=replace(case.measure, **selection.measure)) for case in cases]
    return replace(suite, cases=tuple(cases), warnings=warnings, selection=selection)
