"""Functions whose true ratios are known, for the benchmarks of the harness itself.

Each makes a number of passes over one of four kinds of work, chosen by `kind`.
"""

import functools

import numpy as np

KINDS = ["loop", "dict", "numpy", "numba"]


def make_args(rng, n, kind):
    values = rng.random(n)
    if kind == "dict":
        return [f"word{index}" for index in rng.integers(n, size=n)], kind
    return (values.tolist() if kind == "loop" else np.tile(values, 10)), kind


def add_squares(values):
    total = 0.0
    for value in values:
        total += value * value
    return total


def count_words(words):
    counts = {}
    for word in words:
        key = word.upper()
        counts[key] = counts.get(key, 0) + 1
    return len(counts)


def add_roots(values):
    return float(np.sqrt(values).sum())


@functools.cache
def get_kernel(kind):
    if kind != "numba":
        return {"loop": add_squares, "dict": count_words, "numpy": add_roots}[kind]
    import numba

    return numba.njit(cache=True)(add_squares)


def run_passes(pass_count, values, kind):
    kernel = get_kernel(kind)
    for _ in range(pass_count):
        result = kernel(values)
    return result


def run_50_passes(values, kind):
    return run_passes(50, values, kind)


def run_50_passes_again(values, kind):
    return run_passes(50, values, kind)


def run_51_passes(values, kind):
    return run_passes(51, values, kind)


def run_60_passes_in_one_case(values, kind):
    return run_passes(60 if kind == "loop" and len(values) == 200 else 50, values, kind)
