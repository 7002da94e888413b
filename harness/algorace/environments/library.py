"""Which files are the library, and come from a revision, and which are the benchmark."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from algorace.environments.builder import BuiltEnvironment
from algorace.records import Backend
from algorace_worker.loader import split_target
from algorace_worker.protocol import Library

_NEVER_LIBRARY = ("conftest", "setup", "algorace_worker")


def _find_dotted_name(path: Path) -> list[str]:
    """The parts of a module's or a package's name, by the `__init__.py` files above it."""
    parts = [path.stem]
    while ((path := path.parent) / "__init__.py").is_file():
        parts.insert(0, path.name)
    return parts


class LibraryLocator:
    def __init__(
        self,
        environments: Collection[BuiltEnvironment],
        suite_directory: Path,
        benchmark_paths: Sequence[Path],
    ) -> None:
        """`benchmark_paths` are the files and directories that the suite names."""
        self._environments = [each for each in environments if each.project and not each.failure]
        self._suite_directory = suite_directory
        self._installed_files = {
            f for e in self._environments if e.project for f in e.project.files
        }
        self._benchmark_paths = benchmark_paths
        # A module that only another revision has must not be found in the working tree instead.
        names = {name for each in self._environments for name in self._list_names(each)}
        self._names = tuple(sorted(names.difference(_NEVER_LIBRARY)))

    def _list_roots(self, environment: BuiltEnvironment) -> list[Path]:
        project, snapshot = environment.project, environment.snapshot
        assert project is not None and snapshot is not None
        if project.wheel:
            return [environment.site_directory]
        # With nothing to build, the library is whatever the benchmark could import as it stands.
        directories = [self._suite_directory, snapshot.root / "src", snapshot.root]
        return [
            project.directory / "source" / directory.relative_to(snapshot.root)
            for directory in dict.fromkeys(directories)
            if directory == snapshot.root or directory not in self._benchmark_paths
        ]

    def _list_names(self, environment: BuiltEnvironment) -> Iterator[str]:
        assert environment.project is not None
        if environment.project.wheel:
            yield from (f.split("/")[0].partition(".")[0] for f in environment.project.files)
            return
        benchmark_names = {path.stem for path in self._benchmark_paths}
        for root in self._list_roots(environment):
            paths = [*root.glob("*.py"), *(path.parent for path in root.glob("*/__init__.py"))]
            yield from {path.stem for path in paths} - benchmark_names - {"test", "tests"}

    def _find_installed_module(self, path: str) -> str | None:
        """The name under which the project installs this file of the working tree."""
        matches = (file for file in self._installed_files if path.endswith(f"/{file}"))
        if file := max(matches, key=len, default=None):
            return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        parts = _find_dotted_name(Path(path))
        is_in_package = len(parts) > 1 and parts[0] in self._names
        return ".".join(parts).removesuffix(".__init__") if is_in_package else None

    def _list_benchmark_modules(self, suite_path: Path) -> Iterator[tuple[str, str]]:
        """A pytest suite may lie inside the library's package, as in `pkg/tests/`."""
        if suite_path.is_file() and suite_path.parent.name.startswith(("test", "bench")):
            suite_path = suite_path.parent
        conftests = (directory / "conftest.py" for directory in suite_path.parents)
        for path in (suite_path, *filter(Path.is_file, conftests)):
            if len(parts := _find_dotted_name(path)) > 1 and parts[0] in self._names:
                yield ".".join(parts), str(path)

    def attach_library(
        self, backend: Backend, environment: BuiltEnvironment, *, has_other_revisions: bool
    ) -> Backend:
        """Returns `backend`, set to import the library of `environment`."""
        assert environment.snapshot is not None and environment.spec.revision is not None
        benchmark_modules: tuple[tuple[str, str], ...] = ()
        if backend.suite_kind and backend.path:
            benchmark_modules = tuple(self._list_benchmark_modules(Path(backend.path)))
        elif (
            backend.target and backend.path and (name := self._find_installed_module(backend.path))
        ):
            # The suite names a file of the library itself, and each revision has its own.
            backend = replace(
                backend, path=None, target=f"{name}:{split_target(backend.target)[1]}"
            )
        library = Library(
            f"revision {environment.spec.revision}",
            self._names,
            tuple(map(str, self._list_roots(environment))),
            str(environment.snapshot.root),
            tuple(map(str, self._benchmark_paths)),
            benchmark_modules,
            # asv's `timeraw_` benchmarks import the library in another process.
            must_be_imported=has_other_revisions and backend.suite_kind != "asv",
        )
        return replace(backend, library=library)
