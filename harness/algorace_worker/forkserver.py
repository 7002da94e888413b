"""Forking workers from a template process, where that is safe."""

import contextlib
import gc
import mmap
import os
import random
import sys
from collections.abc import Collection
from pathlib import Path

_PROCESS_DIRECTORY = Path("/proc/self")
_PYMALLOC_SIZE_CLASSES = range(48, 512, 16)

_padding: list[object] = []


def list_thread_ids() -> list[int]:
    """The kernel's ids of this process's threads, native ones included. Empty except on Linux."""
    if sys.platform != "linux":
        return []
    return [int(task.name) for task in (_PROCESS_DIRECTORY / "task").iterdir()]


def is_alone() -> bool:
    """Whether this process is known to have no other thread and no child process."""
    if sys.platform != "linux" or os.stat("/proc/self/task").st_nlink != 3:  # noqa: PTH116
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def is_fork_safe(known_descriptors: Collection[int]) -> bool:
    """A clone would lack other threads, and would share any open file, socket or GPU context."""
    if len(list_thread_ids()) != 1:
        return False
    for link in (_PROCESS_DIRECTORY / "fd").iterdir():
        # The descriptor that lists the directory is closed by now.
        with contextlib.suppress(FileNotFoundError):
            is_known = int(link.name) <= 2 or int(link.name) in known_descriptors
            # The deadline's memory map holds a descriptor of its own, of a deleted file.
            if not is_known and not str(link.readlink()).endswith("(deleted)"):
                return False
    return True


def fork_process() -> int:
    # A collection in the clone would write to every inherited object, and so copy its page.
    gc.freeze()
    pid = os.fork()
    if pid != 0:
        gc.unfreeze()
        # The host stops this process's group as soon as it answers, so the clone must have left.
        os.setpgid(pid, pid)
    return pid


def initialize_child(output_descriptor: int, layout_seed: int) -> None:
    os.dup2(output_descriptor, 1)
    os.dup2(output_descriptor, 2)
    os.close(output_descriptor)
    randomize_layout(layout_seed)


def randomize_layout(seed: int) -> None:
    """Shift the addresses of later allocations.

    Alignment and cache conflicts can change a time by several percent. The operating system
    randomizes only whole pages, so the same offsets would otherwise bias every round alike.
    """
    rng = random.Random(seed)
    _padding[:] = [
        [bytes(size - 33) for size in _PYMALLOC_SIZE_CLASSES for _ in range(rng.randrange(4))],
        [bytes(rng.randrange(512, 2**bits)) for bits in range(10, 19)],
        mmap.mmap(-1, mmap.PAGESIZE * rng.randrange(1, 256), flags=mmap.MAP_PRIVATE),
    ]


def set_affinity(cpus: Collection[int]) -> None:
    for thread_id in list_thread_ids():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread_id, cpus)
