"""Giving each entry the environment that it asks for, and describing that environment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from algorace.digests import digest_file, digest_json
from algorace.environments.builder import BuiltEnvironment, EnvironmentBuilder
from algorace.environments.cache import Cache
from algorace.environments.git import WORKING_TREE
from algorace.environments.library import LibraryLocator
from algorace.environments.project import (
    find_project_directory,
    is_buildable,
    list_test_requirements,
)
from algorace.plugins.loader import PLUGIN_LOADER
from algorace.process.launcher import Launcher
from algorace.process.pool import make_worker_key
from algorace.records import Backend, Case, Entry, Runtime
from algorace.runner.progress import ProgressListener
from algorace.suite.loading import Suite
from algorace_worker.protocol import Environment
from algorace_worker.redaction import redact_text


def _list_named_paths(cases: Sequence[Case]) -> Iterator[Path]:
    """The files and directories of code that the suite names."""
    for case in cases:
        targets = [case.data.get("generator"), *(e.params.get("compare") for e in case.entries)]
        targets += [hook for e in case.entries for hook in (e.backend.setup, e.backend.postprocess)]
        targets += (case.entries[0].params.get("phases") or {}).values()
        files = [target.rpartition(":")[0] for target in targets if isinstance(target, str)]
        files += [entry.backend.path or "" for entry in case.entries]
        yield from (Path(file) for file in files if file.startswith("/"))


def _replace_backends(suite: Suite, convert: Callable[[Backend], Backend]) -> Suite:
    def update_case(case: Case) -> Case:
        entries = (replace(entry, backend=convert(entry.backend)) for entry in case.entries)
        return replace(case, entries=tuple(entries))

    return replace(suite, cases=tuple(map(update_case, suite.cases)))


def _mentions_codspeed(suite_path: Path) -> bool:
    """Tests import it for their type annotations. It is compiled, so other suites go without it."""
    paths = [suite_path, *suite_path.rglob("*.py")]
    paths += [directory / "conftest.py" for directory in suite_path.parents]
    return any(path.is_file() and b"pytest_codspeed" in path.read_bytes() for path in paths)


def _complete_specs(suite: Suite) -> Suite:
    """Add what each environment needs without the user's saying so."""
    directory, first_case = suite.project_directory, suite.cases[0]
    project_directory = find_project_directory(directory, Path(directory.anchor))
    requirements = list(suite.requirements)
    if (first_backend := first_case.entries[0].backend).suite_kind == "pytest":
        requirements += ["pytest", "pytest-benchmark", *list_test_requirements(project_directory)]
        if _mentions_codspeed(Path(str(first_backend.path))):
            requirements.append("pytest-codspeed")
    if any(case.data.get("generator") for case in suite.cases):
        requirements.append("numpy")
    if any(path.suffix == ".pyx" for path in _list_named_paths(suite.cases)):
        requirements += ["cython", "setuptools"]
    # The command's options race the project, even if none of them names a revision.
    has_project = first_case.is_from_existing_suite or is_buildable(project_directory)
    default_revision = WORKING_TREE if suite.selection.variants and has_project else None
    standalone_backends = {
        entry.backend
        for case in suite.cases
        for entry in case.entries
        if make_worker_key(case, entry).loader != PLUGIN_LOADER
    }

    def complete_spec(backend: Backend) -> Backend:
        if spec := backend.environment:
            spec = replace(
                spec,
                revision=spec.revision or default_revision,
                implied_requirements=tuple(requirements),
                needs_host=backend not in standalone_backends,
            )
        return replace(backend, environment=spec)

    return _replace_backends(suite, complete_spec)


def build_environments(
    suite: Suite, cache: Cache, launcher: Launcher, listener: ProgressListener
) -> Suite:
    """Returns `suite`, with each backend that needs an environment set to run in it."""
    if not any(case.has_environments for case in suite.cases):
        return suite
    suite = _complete_specs(suite)
    entries = [entry for case in suite.cases for entry in case.entries]
    specs = dict.fromkeys(filter(None, (entry.backend.environment for entry in entries)))
    builder = EnvironmentBuilder(cache, suite.project_directory, listener.on_warning)
    environments = builder.build_environments(specs)
    named_paths = list(dict.fromkeys(_list_named_paths(suite.cases)))
    locator = LibraryLocator(environments.values(), suite.directory, named_paths)
    for failure in filter(None, (each.failure for each in environments.values())):
        launcher.logs["build"].append(f"{failure.message}\n{failure.detail}\n\n".encode())
        listener.on_warning(f"{failure.message}:\n{failure.detail}")

    def attach_environment(backend: Backend, environment: BuiltEnvironment) -> Backend:
        backend = replace(backend, failure=environment.failure)
        if snapshot := environment.snapshot:
            backend = replace(
                backend, commit=snapshot.commit, is_dirty=bool(snapshot.changes_digest)
            )
        if environment.failure:
            return backend
        backend = replace(backend, python=environment.python)
        if not environment.snapshot:
            return backend
        has_other_revisions = len({spec.revision for spec in specs}) > 1
        return locator.attach_library(backend, environment, has_other_revisions=has_other_revisions)

    backends = {
        backend: attach_environment(backend, environments[backend.environment])
        for backend in dict.fromkeys(entry.backend for entry in entries)
        if backend.environment
    }

    suite = _replace_backends(suite, lambda backend: backends.get(backend, backend))
    return replace(suite, cases=tuple(map(_add_code_digest, suite.cases)))


def _add_code_digest(case: Case) -> Case:
    """It covers the settings and the files that come from the working tree, wherever that is."""
    files = [digest_file(path) for path in dict.fromkeys(_list_named_paths([case]))]
    settings = [case.shown_data, case.shown_params, case.entries[0].shown_params]
    return replace(case, code_digest=digest_json([files, settings]))


def describe_entries(case: Case, descriptions: Mapping[str | None, Environment | None]) -> Case:
    """Record what tells the entries' environments apart. `None` is the host's interpreter."""
    known = {
        entry.label: description
        for entry in case.entries
        if not entry.backend.failure and (description := descriptions[entry.backend.python])
    }
    has_host = any(entry.backend.python is None for entry in case.entries)
    differing = set()
    for name in {name for description in known.values() for name in description.packages}:
        versions = {description.packages.get(name) for description in known.values()}
        # The host has many packages that no entry uses, so there an absence says nothing.
        if len(versions - {None} if has_host else versions) > 1:
            differing.add(name)

    def describe_entry(entry: Entry) -> Entry:
        description = known.get(entry.label, Environment(""))
        packages = {n: v for n, v in sorted(description.packages.items()) if n in differing}
        variables = {name: redact_text(value) for name, value in entry.backend.variables}
        runtime = Runtime(description.python.partition(" ")[0], packages, variables)
        return replace(entry, runtime=runtime)

    return replace(case, entries=tuple(map(describe_entry, case.entries)))
