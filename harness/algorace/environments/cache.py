"""The directories in which builds are kept, each named by a digest of what went into it.

An item is complete once it has its manifest, which is written last. A process holds a shared lock
on each item that it uses, and an exclusive one while it builds or deletes it.
"""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from algorace.digests import digest_json
from algorace.machine import get_cache_root

_MANIFEST = "algorace.json"


def get_cache_directory() -> Path:
    return get_cache_root() / "environments"


def _open_lock(directory: Path, suffix: str) -> int:
    # Lock files are never deleted: two processes could otherwise lock two files of one name.
    path = directory.parent / ".locks" / f"{directory.name}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


@dataclass(frozen=True)
class CacheItem:
    directory: Path
    description: str
    content: Any
    """What the function that built it returned."""
    last_used: float

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        """`None` if it is incomplete."""
        try:
            manifest = json.loads((directory / _MANIFEST).read_bytes())
            return cls(directory, **manifest, last_used=(directory / _MANIFEST).stat().st_mtime)
        except OSError, ValueError:
            return None

    def measure_size(self) -> int:
        paths = (root / name for root, _, names in self.directory.walk() for name in names)
        return sum(path.lstat().st_size for path in paths)


class Cache(contextlib.ExitStack):
    """The items that this returns are safe from `prune_cache` until it is closed."""

    def get_item(
        self, kind: str, key: object, description: str, build: Callable[[Path, int], Any]
    ) -> CacheItem:
        """`build` gets an empty directory and its lock's descriptor, and returns JSON content."""
        directory = get_cache_directory() / f"{kind}-{digest_json(key)}"
        use_lock = _open_lock(directory, "use")
        self.callback(os.close, use_lock)
        fcntl.flock(use_lock, fcntl.LOCK_SH)
        build_lock = _open_lock(directory, "build")
        try:
            fcntl.flock(build_lock, fcntl.LOCK_EX)
            if not CacheItem.read(directory):
                _build_item(directory, description, lambda: build(directory, build_lock))
            (directory / _MANIFEST).touch()
        finally:
            os.close(build_lock)
        item = CacheItem.read(directory)
        assert item is not None
        return item


def _build_item(directory: Path, description: str, build: Callable[[], Any]) -> None:
    """A virtual environment cannot be moved, so it is built where it stays."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    try:
        manifest = {"description": description, "content": build()}
        (directory / _MANIFEST).write_text(json.dumps(manifest))
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise


def list_cache_items() -> list[CacheItem]:
    items = map(CacheItem.read, get_cache_directory().glob("*-*"))
    return sorted(filter(None, items), key=lambda item: -item.last_used)


def prune_cache(used_before: float) -> Iterator[Path]:
    """Delete and yield the incomplete items and those last used before a time, unless in use."""
    for directory in get_cache_directory().glob("*-*"):
        lock = _open_lock(directory, "use")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            item = CacheItem.read(directory)
            if item is None or item.last_used < used_before:
                (directory / _MANIFEST).unlink(missing_ok=True)
                shutil.rmtree(directory)
                yield directory
        except BlockingIOError:
            continue
        finally:
            os.close(lock)
