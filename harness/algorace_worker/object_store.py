"""Inputs and outputs, named by their content, in the run's private scratch directory."""

import mmap
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from algorace_worker.arguments import Arguments
from algorace_worker.errors import StorageError
from algorace_worker.loader import map_remote_path
from algorace_worker.protocol import ObjectRef
from algorace_worker.serialization import ArrayPickler, compute_digest, load_pickle

SPOOL_SUFFIX = ".spool"
TRANSIENT_DIRECTORY = "transient"
"""Holds outputs and derived inputs, which the host deletes once it has no more use for them."""


class ObjectStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._initial_import_path = set(sys.path)

    def put(self, value: object, *, is_transient: bool = True) -> ObjectRef:
        """Store a value, unless it is there already."""
        # The recipe of arguments holds a path, so it goes in the header, outside the digest.
        envelope = replace(value, values=None) if isinstance(value, Arguments) else None
        content = value.values if isinstance(value, Arguments) else value
        pickler = ArrayPickler(content, preserve_layout=envelope is not None)
        digest = compute_digest(pickler.pickle_bytes)
        name = digest if envelope is None else compute_digest(f"{digest}{envelope}".encode())
        # The value may hold a user's classes, which its reader must be able to import too.
        import_path = [entry for entry in sys.path if entry not in self._initial_import_path]
        header = pickle.dumps((import_path, envelope), protocol=5)
        prefix = f"{TRANSIENT_DIRECTORY}/" if is_transient else ""
        files = {**pickler.attachments, name: header + pickler.pickle_bytes}
        try:
            (self._directory / prefix).mkdir(exist_ok=True)
            for file_name, file_content in files.items():
                _write_file(self._directory / prefix / file_name, file_content)
        except OSError as error:
            raise StorageError(f"cannot write to {self._directory}: {error.strerror}") from error
        size_bytes = len(pickler.pickle_bytes) + sum(map(len, pickler.attachments.values()))
        return ObjectRef(prefix + name, digest, size_bytes, tuple(prefix + key for key in files))

    def put_inputs(
        self, inputs: object, load: Callable[[str], object], *, is_transient: bool = True
    ) -> ObjectRef:
        """Store inputs, and verify with `load` that they can be read again."""
        try:
            reference = self.put(inputs, is_transient=is_transient)
            load(reference.name)
        except StorageError:
            raise
        except Exception:
            if not isinstance(inputs, Arguments):
                raise
            # They do not survive pickling, so each worker rebuilds them from the recipe.
            return self.put(replace(inputs, values=None), is_transient=is_transient)
        return reference

    @staticmethod
    def is_empty_dict(name: str) -> bool:
        return Path(name).name == compute_digest(ArrayPickler({}).pickle_bytes)

    def get(self, name: str) -> Any:
        path = self._directory / name
        with path.open("rb") as file:
            import_path, envelope = pickle.load(file)
            directories = (str(map_remote_path(Path(entry))) for entry in import_path)
            sys.path.extend(entry for entry in directories if entry not in sys.path)
            content = load_pickle(file, partial(_map_file, path.parent))
        return content if envelope is None else replace(envelope, values=content)


def _map_file(directory: Path, name: str) -> mmap.mmap:
    # Copy-on-write: a read-only map would turn a stray native write into a segfault.
    with (directory / name).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _write_file(path: Path, content: Any) -> None:
    if path.exists():
        return
    spool = Path(getattr(content, "filename", None) or "")
    if spool.suffix == SPOOL_SUFFIX and spool.stat().st_size == len(content):
        path.hardlink_to(spool)
        return
    partial_path = path.with_suffix(f".{os.getpid()}")
    partial_path.write_bytes(content)
    partial_path.replace(path)
