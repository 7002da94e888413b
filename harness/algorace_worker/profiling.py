"""What a sampling profiler in another process needs from a worker."""

import contextlib
import ctypes
import gc
import sys
from typing import Any

from algorace_worker.cython_files import builds
from algorace_worker.phases import ORIGINAL_CLOCKS, PhaseRunner
from algorace_worker.protocol import ProfiledCode

BATCH_SECONDS = 0.002
_PR_SET_PTRACER = 0x59616D61


def allow_tracing(host_pid: int) -> None:
    """Under Yama, a process may be traced only by its ancestors, unless it names another."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(host_pid), 0, 0, 0)


def _list_numba_kernels() -> dict[int, str]:
    """By start address. JIT code has no symbol table that another process could read."""
    module: Any = sys.modules.get("numba.core.dispatcher")
    kernels = {}
    for dispatcher in gc.get_objects() if module else ():
        if issubclass(type(dispatcher), module.Dispatcher):
            for result in dispatcher.overloads.values():
                with contextlib.suppress(Exception):
                    for name in (
                        result.fndesc.mangled_name,
                        result.fndesc.llvm_cpython_wrapper_name,
                    ):
                        address = result.library.get_pointer_to_function(name)
                        kernels[address] = dispatcher.py_func.__qualname__
    return kernels


def describe_code() -> ProfiledCode:
    pages = {path.name: next(b.library.parent.rglob("*.html"), None) for path, b in builds.items()}
    sources = {name: page.read_text(encoding="utf-8") for name, page in pages.items() if page}
    return ProfiledCode(_list_numba_kernels(), sources)


def run_calls(runner: PhaseRunner, phase_index: int, seconds: float) -> None:
    """In batches that are long enough for most samples to fall in the calls."""
    read_clock, loops = ORIGINAL_CLOCKS[0], 1
    deadline = read_clock() + seconds
    while (start := read_clock()) < deadline:
        runner.time_calls(phase_index, loops)
        if read_clock() - start < BATCH_SECONDS:
            loops *= 2
