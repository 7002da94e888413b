"""Running untimed requests to several processes at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

from algorace.machine import get_cpu_count


def run_concurrently(jobs: Iterable[Callable[[], object]]) -> None:
    """Run the jobs on up to one thread for each CPU, and raise the first exception.

    An executor would join its threads on Ctrl-C, while they wait for processes that only the
    caller can kill. These threads are daemons, and end when their processes do.
    """
    pending = deque(jobs)
    errors: list[Exception] = []

    def run_pending_jobs() -> None:
        while not errors:
            try:
                job = pending.popleft()
            except IndexError:
                return
            try:
                job()
            except Exception as error:
                errors.append(error)

    thread_count = min(len(pending), get_cpu_count()) - 1
    threads = [threading.Thread(target=run_pending_jobs, daemon=True) for _ in range(thread_count)]
    for thread in threads:
        thread.start()
    try:
        run_pending_jobs()
        for thread in threads:
            thread.join()
    finally:
        pending.clear()
    if errors:
        raise errors[0]
