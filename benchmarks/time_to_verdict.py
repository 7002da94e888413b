"""The whole command's wall time, report included, beside pytest-benchmark at its defaults.

The two commands alternate, after one untimed run of each has warmed the caches. On count-min,
pytest-benchmark times only `update`, while algorace also times `query`.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

README_SCRIPT = """
import algorace, numpy as np

print(algorace.race([sum, np.sum], lambda rng, n: (rng.random(n),), n=[1e3, 1e4]))
"""
README_TEST = """
import numpy as np, pytest

@pytest.mark.parametrize("n", [1000, 10_000])
@pytest.mark.parametrize("function", [sum, np.sum])
def test_sum(benchmark, function, n):
    benchmark(function, np.random.default_rng(0).random(n))
"""
COUNT_MIN_SUITE = """
backends: [python, cython, numba]
benchmarks:
  - {problem: sketch, algorithm: count_min, data: {generator: zipf, n: [1e4, 1e5]},
     params: {width: 10000, depth: 5}}
"""
COUNT_MIN_TEST = """
import algorace, numpy as np, pytest

def update(backend, keys):
    algorace.create("sketch", "count_min", backend, {"width": 10000, "depth": 5}).update(keys)

@pytest.mark.parametrize("n", [10_000, 100_000])
@pytest.mark.parametrize("backend", ["python", "cython", "numba"])
def test_update(benchmark, backend, n):
    benchmark(update, backend, np.random.default_rng(0).zipf(1.1, n) % 1_000_000)
"""
FUNCTIONS = """
def make_args(rng, n):
    return (rng.random(n).tolist(),)

def use_loop(values):
    squares = []
    for value in values:
        squares.append(value * value)
    return squares

def use_comprehension(values):
    return [value * value for value in values]

def use_map(values):
    return list(map(lambda value: value * value, values))
"""
SIZES = list(range(100, 3001, 100))
FUNCTIONS_SUITE = f"""
benchmarks:
  - problem: function
    data: {{generator: "mine.py:make_args", n: {SIZES}}}
    backends: ["mine.py:use_loop", "mine.py:use_comprehension", "mine.py:use_map"]
"""
FUNCTIONS_TEST = f"""
import mine, numpy as np, pytest

@pytest.mark.parametrize("n", {SIZES})
@pytest.mark.parametrize("function", [mine.use_loop, mine.use_comprehension, mine.use_map])
def test_squares(benchmark, function, n):
    benchmark(function, *mine.make_args(np.random.default_rng(0), n))
"""
RUN_SUITE = ["-m", "algorace", "run", "suite.yaml"]
# The files and the command of each comparison.
COMPARISONS = {
    "readme": ({"script.py": README_SCRIPT, "test_it.py": README_TEST}, ["script.py"]),
    "count-min": ({"suite.yaml": COUNT_MIN_SUITE, "test_it.py": COUNT_MIN_TEST}, RUN_SUITE),
    "30-cases": (
        {"mine.py": FUNCTIONS, "suite.yaml": FUNCTIONS_SUITE, "test_it.py": FUNCTIONS_TEST},
        RUN_SUITE,
    ),
}
RUN_PYTEST = ["-m", "pytest", "test_it.py"]


def time_command(directory, arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(COMPARISONS)))
@click.option("--repeats", default=3, show_default=True)
def main(names, repeats):
    for name in names or COMPARISONS:
        files, command = COMPARISONS[name]
        with tempfile.TemporaryDirectory() as directory:
            for file_name, text in files.items():
                Path(directory, file_name).write_text(text)
            time_command(directory, command)
            time_command(directory, [*RUN_PYTEST, "--benchmark-disable"])
            times = [
                (time_command(directory, command), time_command(directory, RUN_PYTEST))
                for _ in range(repeats)
            ]
        seconds, peer_seconds = map(statistics.median, zip(*times, strict=True))
        print(
            f"{name}: algorace {seconds:.1f} s, pytest-benchmark {peer_seconds:.1f} s, "
            f"ratio {seconds / peer_seconds:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
