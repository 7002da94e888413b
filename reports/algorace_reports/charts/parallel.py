"""Drawing a report's charts on several CPUs."""

import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

from algorace.reporting import get_cpu_count
from algorace_reports.charts.canvas import RenderedChart, export_chart

MIN_CHARTS_PER_PROCESS = 5

_plans: list[Callable[[], RenderedChart]] = []
"""Forked processes inherit these, which is quicker than pickling the run that they refer to."""


def _exit_with_parent() -> None:
    """An executor's process would wait for work forever once its parent had been killed."""

    def wait_and_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def _draw_chart(index: int) -> RenderedChart:
    return export_chart(_plans[index]())


def draw_charts(plans: Sequence[Callable[[], RenderedChart]]) -> list[RenderedChart]:
    process_count = min(get_cpu_count(), len(plans) // MIN_CHARTS_PER_PROCESS)
    is_fork_safe = sys.platform == "linux" and threading.active_count() == 1
    if process_count < 2 or not is_fork_safe or multiprocessing.current_process().daemon:
        return [export_chart(plan()) for plan in plans]
    _plans[:] = plans
    try:
        with (
            warnings.catch_warnings(),
            ProcessPoolExecutor(
                process_count, multiprocessing.get_context("fork"), _exit_with_parent
            ) as executor,
        ):
            # The only other threads are BLAS's, which it stops before a fork.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            return list(executor.map(_draw_chart, range(len(plans))))
    finally:
        _plans.clear()
