"""The working memory of streaming k-means against sqrt(nk), and its cost over batch k-means.

Chunks are made one at a time and never kept, as when the data is larger than memory.
"""

import math
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np

import algorace

DIMENSIONS = 8
MAX_BATCH_POINTS = 10**6


def generate_chunks(n: int, k: int) -> Iterator[Any]:
    rng, size = np.random.default_rng(0), math.isqrt(n * k)
    centers = rng.normal(0, 2, (k, DIMENSIONS))
    for start in range(0, n, size):
        count = min(size, n - start)
        yield centers[rng.integers(k, size=count)] + rng.standard_normal((count, DIMENSIONS))


def measure_memory_and_cost(n: int, k: int) -> str:
    params = {"k": k, "restarts": 3}
    model = algorace.create("clusterer", "stream_kmeans", "cython", params)
    tracemalloc.start()
    for chunk in generate_chunks(n, k):
        model.partial_fit(chunk)
    assert len(model.centers) == k
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    line = (
        f"n={n:<10,} k={k:<3} {peak / 1e6:5.2f} MB = {peak / math.sqrt(n * k):.0f} sqrt(nk) bytes"
    )
    if n > MAX_BATCH_POINTS:
        return line
    points = np.concatenate(list(generate_chunks(n, k)))
    batch = algorace.create("clusterer", "kmeans", "cython", params)
    batch.fit(points)
    return f"{line}; cost {model.label(points)[1] / batch.cost:.3f} of batch"


if __name__ == "__main__":
    for n, k in [(10**4, 16), (10**5, 16), (10**6, 16), (10**7, 16), (10**5, 64)]:
        print(measure_memory_and_cost(n, k))
