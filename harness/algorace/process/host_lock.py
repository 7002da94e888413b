"""Letting one run at a time take timings on a machine."""

import contextlib
import fcntl
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from algorace.digests import digest_json

LOCK_FILE_VARIABLE = "ALGORACE_LOCK_FILE"


def get_host_id() -> str:
    """The same for every process on one machine, whatever containers they are in."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return digest_json(boot_id.read_text() if boot_id.exists() else platform.node())


def _is_held_by_ancestor(path: Path) -> bool:
    """A run that measured code starts would wait for its own ancestor forever."""
    for ancestor in psutil.Process().parents():
        with contextlib.suppress(psutil.Error):
            if any(file.path == str(path.resolve()) for file in ancestor.open_files()):
                return True
    return False


@contextlib.contextmanager
def acquire_host_lock(on_wait: Callable[[str], None]) -> Iterator[None]:
    # TMPDIR is not used, because job schedulers give each job its own.
    default_path = f"/tmp/algorace-timing-{get_host_id()}.lock"
    path = Path(os.environ.get(LOCK_FILE_VARIABLE) or default_path)
    if not path.exists():
        # Other users open it for reading, whatever this user's umask.
        with contextlib.suppress(FileExistsError), path.open("x") as file:
            os.fchmod(file.fileno(), 0o644)
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not _is_held_by_ancestor(path):
                on_wait(f"waiting for another run on this machine to finish (it locks {path})")
                fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # A child that this process has forked may still hold the descriptor.
            fcntl.flock(file, fcntl.LOCK_UN)
