"""Making sure that a worker imports a revision's files, and never the working tree's."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from algorace_worker.errors import PluginError, Unsupported
from algorace_worker.protocol import Library


class LibraryFinder:
    """Goes first on `sys.meta_path`, so that no entry of `sys.path` can shadow the library.

    In a flat layout, a benchmark's own directory holds the working tree's copy of the library.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self._benchmark_modules = dict(library.benchmark_modules)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self._benchmark_modules:
            return PathFinder.find_spec(name, [str(Path(self._benchmark_modules[name]).parent)])
        if name not in self.library.names:
            return None
        if spec := PathFinder.find_spec(name, list(self.library.roots)):
            return spec
        raise ModuleNotFoundError(f"{self.library.revision} has no module {name!r}", name=name)

    def is_library_module(self, name: str) -> bool:
        is_benchmark = any(f"{name}.".startswith(f"{each}.") for each in self._benchmark_modules)
        return name.partition(".")[0] in self.library.names and not is_benchmark

    def _is_copy_of_library_file(self, path: Path) -> bool:
        """Such as `src/pkg/core.py`, imported as `src.pkg.core`."""
        if path.name == "__init__.py" or not path.is_relative_to(self.library.working_tree):
            return False
        if any(map(path.is_relative_to, self.library.benchmark_paths)):
            return False
        return any(
            part.partition(".")[0] in self.library.names
            and Path(root, *path.parts[index:]).exists()
            for index, part in enumerate(path.parts)
            for root in self.library.roots
        )

    def verify_imports(self) -> None:
        """Raise if a module of the library came from elsewhere, or if none has been imported."""
        library, is_imported = self.library, False
        for name, file in _list_module_files():
            if file.startswith(tuple(f"{root}/" for root in library.roots)):
                is_imported = is_imported or self.is_library_module(name)
            elif file.startswith(library.working_tree) or self.is_library_module(name):
                # The environment itself may lie inside the working tree.
                is_installed = file.startswith(f"{sys.prefix}/")
                if self.is_library_module(name) or (
                    not is_installed and self._is_copy_of_library_file(Path(file))
                ):
                    raise PluginError(f"imported {name} from {file}, not from {library.revision}")
        if library.must_be_imported and not is_imported:
            raise Unsupported(
                f"imports nothing from {library.revision}, so every revision would time the same "
                'code. To take a file from the revision, name its function as "module:name"'
            )


def _list_module_files() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            yield name, file


def get_library_finder() -> LibraryFinder | None:
    return next((each for each in sys.meta_path if isinstance(each, LibraryFinder)), None)


def is_library_class(cls: type) -> bool:
    finder = get_library_finder()
    return finder is not None and finder.is_library_module(cls.__module__)
