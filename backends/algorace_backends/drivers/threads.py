"""Running kernels on several threads. Compiled kernels release the GIL.

One pool serves Cython and numba alike. It needs no OpenMP, its idle threads sleep, and a numba
kernel compiles several times faster without `parallel=True`.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def _get_pool(_process: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="algorace")


def split_range(count: int, threads: int, grain: int) -> list[slice]:
    """Cut `count` items into parts: at most one a thread, and no more than there are grains.

    A grain should be 300 microseconds of work, to amortize waking a thread and filling its caches.
    The calling thread takes a little more than the others, so as to finish last and never sleep.
    """
    if threads == 1 or count < 2 * grain:
        return [slice(0, count)]
    parts, extra = max(1, min(threads, count // max(1, grain))), grain // 8
    ends = [extra + (count - extra) * part // parts for part in range(1, parts + 1)]
    return list(map(slice, [0, *ends], ends, strict=False))


def run_parallel[ItemT, ResultT](
    work: Callable[[ItemT], ResultT], items: Sequence[ItemT]
) -> list[ResultT]:
    """Give each item a thread, the first one this thread. `work` must not call this again."""
    if len(items) < 2:
        return [work(items[0])] if items else []
    pool = _get_pool(os.getpid(), len(items) - 1)
    futures = [pool.submit(work, item) for item in items[1:]]
    try:
        first = work(items[0])
    finally:
        # Even after an error, none may go on writing. `futures.wait` would cost more than a wake.
        for future in futures:
            future.exception()
    return [first, *(future.result() for future in futures)]
