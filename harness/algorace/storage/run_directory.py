"""Locking a run directory, and writing to it so that nothing finished is ever lost."""

import contextlib
import fcntl
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Self

from algorace.digests import file_stem
from algorace.errors import AlgoraceError, InputError
from algorace.records import Manifest, Profile, Round
from algorace.storage.journal import (
    JOURNAL,
    format_discard_line,
    format_round_line,
    read_complete_lines,
    read_journal,
)
from algorace.storage.manifest import MANIFEST, format_manifest, read_manifest
from algorace.storage.profiles import PROFILES, format_profile_line

PARTIAL = ".algorace-partial"


@contextlib.contextmanager
def _explain_write_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AlgoraceError(
            f"cannot write {path}: {error.strerror}. Finished work is kept; "
            "fix that, and run the command again with the same --out"
        ) from None


def replace_file(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    partial = path.with_name(f"{PARTIAL}-{os.getpid()}")
    with _explain_write_error(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            partial.replace(path)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def _create_directory(name: str) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60]
    path = Path("runs") / f"{datetime.now():%Y%m%d-%H%M%S}-{stem}"
    path.parent.mkdir(exist_ok=True)
    try:
        path.mkdir()
    except FileExistsError:
        return Path(tempfile.mkdtemp(prefix=f"{path.name}-", dir=path.parent))
    return path


class RunDirectory:
    """A new, empty or resumed directory, locked against a second run."""

    def __init__(self, out: str | Path | None, suite: str) -> None:
        self._created = out is None or not os.path.lexists(out)
        try:
            self.path = _create_directory(suite) if out is None else Path(out)
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            self._lock = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"cannot use {out or 'runs'} as a run directory: {cause}") from None
        try:
            self._acquire_lock(suite)
        except InputError:
            os.close(self._lock)
            raise

    def _acquire_lock(self, suite: str) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is using {self.path}") from None
        if (self.path / MANIFEST).exists():
            earlier = read_manifest(self.path).name
            if earlier != suite:
                raise InputError(
                    f"{self.path} holds a run of the suite {earlier!r}, not {suite!r}; "
                    "name another directory"
                )
        elif any(not entry.name.startswith(PARTIAL) for entry in self.path.iterdir()):
            raise InputError(f"{self.path} is not empty, and is not a run directory; name another")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._created:
            # This succeeds only if the run ended before it wrote anything.
            with contextlib.suppress(OSError):
                self.path.rmdir()
        os.close(self._lock)

    def read_rounds(self) -> dict[str, list[Round]]:
        return read_journal(self.path)

    def begin_run(self, manifest: Manifest, discard: Sequence[str]) -> None:
        journal = self.path / JOURNAL
        for path in filter(Path.exists, (journal, self.path / PROFILES)):
            with _explain_write_error(path):
                os.truncate(path, len(read_complete_lines(path)))
        if journal.exists():
            self.discard_rounds(discard)
        replace_file(self.path / MANIFEST, format_manifest(manifest))
        self._append_line(b"")

    def discard_rounds(self, keys: Sequence[str]) -> None:
        if keys:
            self._append_line(format_discard_line(keys))

    def append_round(self, finished: Round) -> None:
        self._append_line(format_round_line(finished))

    def append_profile(self, profile: Profile) -> None:
        self._append_line(format_profile_line(profile), PROFILES)

    def _append_line(self, line: bytes, name: str = JOURNAL) -> None:
        with _explain_write_error(self.path / name), (self.path / name).open("ab") as file:
            file.write(line)

    def save_logs(self, logs: Mapping[str, str]) -> None:
        # This also runs after a failure, which a second one must not hide.
        with contextlib.suppress(AlgoraceError):
            for name, text in logs.items():
                if text:
                    replace_file(self.path / "logs" / f"{file_stem(name)}.log", text)
