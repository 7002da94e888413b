"""Count-min's targets that a suite cannot state: two threads against one, and unblocked NumPy.

Run it as `python benchmarks/count_min.py`. It exits with 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import algorace
from algorace.problem import Workspace
from algorace_problems.sketch.data import Zipf
from algorace_problems.sketch.params import CountMinParams

SIZE = {"width": 10_000, "depth": 5}


def run_backend(backend: str, keys: Any, threads: int = 1) -> None:
    algorace.create("sketch", "count_min", backend, SIZE | {"threads": threads}).update(keys)


def run_plain_numpy(keys: Any) -> None:
    """One `bincount` of the whole stream for each row. The `numpy` backend works in blocks."""
    words, width = keys.view(np.uint64), SIZE["width"]
    high, low = words >> 32, words & 0xFFFFFFFF
    for a, b, c in CountMinParams(**SIZE).coefficients:
        columns = (((high + a) * (low + b) + c) >> 32) * width >> 32
        np.bincount(columns.view(np.int64), minlength=width)


def measure_seconds(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def check_speedup(
    target: float, title: str, slow: Callable[..., None], fast: Callable[..., None]
) -> bool:
    speedups = {}
    for backend in ("cython", "numba"):
        calls = partial(slow, backend), partial(fast, backend)
        speedups[backend] = statistics.median(
            measure_seconds(calls[0]) / measure_seconds(calls[1]) for _ in range(9)
        )
    summary = ", ".join(f"{backend} {speedup:.2f}x" for backend, speedup in speedups.items())
    print(f"{title} (target {target}x): {summary}")
    return max(speedups.values()) >= target


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        long_stream = np.array(Zipf(n=50_000_000).load(Workspace(Path(scratch))).keys)
    short_stream = long_stream[:5_000_000]
    uniform = np.random.default_rng(0).integers(0, 2**63, len(long_stream))
    results = [
        check_speedup(
            8,
            "over plain NumPy",
            lambda _: run_plain_numpy(short_stream),
            partial(run_backend, keys=short_stream),
        )
    ]
    for name, keys in (("Zipf", long_stream), ("uniform", uniform)):
        one_thread, two_threads = (
            partial(run_backend, keys=keys, threads=threads) for threads in (1, 2)
        )
        results.append(
            check_speedup(
                1.6, f"two threads over one, 50 million {name} keys", one_thread, two_threads
            )
        )
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
