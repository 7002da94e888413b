"""Detecting work that goes on after a call has returned, and so escapes the timer."""

import contextlib
import os
import threading
import time

from algorace_worker.event_loop import list_pending_tasks
from algorace_worker.forkserver import list_thread_ids
from algorace_worker.phases import PhaseRunner

POLL_SECONDS = 0.002
MAX_WAIT_SECONDS = 0.5
MIN_DETECTIONS = 3
MIN_BACKGROUND_FRACTION = 0.1
MIN_PYTHON_THREAD_SECONDS = 0.0001
NATIVE_SPIN_SECONDS = 0.002
"""A native thread pool spins for up to this long after its work, before it sleeps."""


def _has_other_threads() -> bool:
    return threading.active_count() > 1 or len(list_thread_ids()) > 1


def _read_python_thread_seconds() -> float:
    seconds = 0.0
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and thread.native_id:
            # Linux's id for a thread's CPU clock. Unlike a pthread handle, it is safe after exit.
            with contextlib.suppress(OSError):
                seconds += time.clock_gettime(~thread.native_id << 3 | 6)
    return seconds


def wait_for_idle_threads() -> tuple[float, float]:
    """Returns the CPU seconds that other Python threads, and all other threads, used meanwhile."""
    if not _has_other_threads():
        return 0.0, 0.0
    initial_python_seconds = _read_python_thread_seconds()
    initial_seconds = previous_seconds = time.process_time() - time.thread_time()
    for _ in range(int(MAX_WAIT_SECONDS / POLL_SECONDS)):
        time.sleep(POLL_SECONDS)
        # Reading a thread's own clock brings the process's total up to date.
        python_seconds = _read_python_thread_seconds()
        seconds = time.process_time() - time.thread_time()
        if seconds - previous_seconds < POLL_SECONDS / 20:
            break
        previous_seconds = seconds
    return python_seconds - initial_python_seconds, seconds - initial_seconds


def _describe_leftover_work(runner: PhaseRunner, phase_index: int) -> str | None:
    known_threads, known_tasks = set(threading.enumerate()), list_pending_tasks()
    call_seconds = runner.time_single_call(phase_index).wall_seconds
    new_threads = set(threading.enumerate()) - known_threads
    python_seconds, all_seconds = wait_for_idle_threads()
    if list_pending_tasks() - known_tasks:
        return "an asyncio task"
    min_seconds = MIN_BACKGROUND_FRACTION * call_seconds
    # With several threads, OpenMP and BLAS spin for a tenth of a second or more.
    is_single_threaded = os.environ.get("OMP_NUM_THREADS") == "1"
    if (
        python_seconds > max(MIN_PYTHON_THREAD_SECONDS, min_seconds)
        or (is_single_threaded and all_seconds > max(NATIVE_SPIN_SECONDS, min_seconds))
        or (new_threads and all_seconds > max(MIN_PYTHON_THREAD_SECONDS, min_seconds))
    ):
        return "a thread"
    # A thread that sleeps or waits for I/O uses no CPU. An idle daemon is only a pool's.
    return "a thread" if any(t.is_alive() and not _is_pooled(t) for t in new_threads) else None


def _is_pooled(thread: threading.Thread) -> bool:
    module = getattr(getattr(thread, "_target", None), "__module__", "") or ""
    return module.startswith(("concurrent.futures", "multiprocessing"))


def find_background_work(runner: PhaseRunner, phase_index: int) -> str | None:
    """Describe the work that consecutive calls leave running, if they do."""
    if not (_has_other_threads() or list_pending_tasks()):
        return None
    wait_for_idle_threads()
    for _ in range(MIN_DETECTIONS):
        if not (description := _describe_leftover_work(runner, phase_index)):
            return None
    return (
        f"{runner.workload.phases[phase_index].name} returns while {description} is still doing "
        "its work, which is not timed; wait for it, or return its future"
    )
