"""Whether a worker times all of a GPU call's work. It needs only `algorace_worker` and pyperf.

Each line compares a call that returns at once with the same call followed by the library's own
synchronization. The ratio should be near 1. The last column is what a bare timer would see.
"""

import statistics
import sys
import time

import numpy as np

from algorace_worker.arguments import Arguments
from algorace_worker.functions import FunctionWorkload, Implementation
from algorace_worker.normalize import normalize
from algorace_worker.phases import PhaseRunner
from algorace_worker.serialization import checksum

PARAMS = {"fresh": False, "compare": None, "check_arguments": False}
MATRIX = np.random.default_rng(0).random((4096, 4096), np.float32)


def make_torch_case():
    import torch

    return torch.from_numpy(MATRIX).cuda(), lambda result: torch.cuda.synchronize()


def make_cupy_case():
    import cupy

    return cupy.asarray(MATRIX), lambda result: cupy.cuda.runtime.deviceSynchronize()


def make_jax_case():
    import jax

    return jax.device_put(MATRIX), jax.block_until_ready


def time_function(function, matrix, fresh=False):
    workload = FunctionWorkload(
        Implementation(function), Arguments((matrix,), {}), PARAMS | {"fresh": fresh}
    )
    runner = PhaseRunner(workload, lambda: None)
    runner.save_checksum()
    seconds = statistics.median(runner.time_calls(0, 1).wall_seconds for _ in range(15))
    runner.verify_inputs()
    return seconds


def main(library):
    cases = {"torch": make_torch_case, "cupy": make_cupy_case, "jax": make_jax_case}
    matrix, synchronize = cases[library]()

    def multiply(matrix):
        return {"products": [matrix @ matrix]}

    def multiply_and_wait(matrix):
        synchronize(result := multiply(matrix))
        return result

    expected_seconds = time_function(multiply_and_wait, matrix)
    ratios = [time_function(multiply, matrix, fresh) / expected_seconds for fresh in (False, True)]
    start = time.perf_counter()
    multiply(matrix)
    bare_ratio = (time.perf_counter() - start) / expected_seconds
    assert checksum(normalize(matrix)) == checksum(normalize(MATRIX))
    print(
        f"{library}: {1000 * expected_seconds:.2f} ms; unsynchronized {ratios[0]:.2f}x, "
        f"with fresh {ratios[1]:.2f}x; bare timer {bare_ratio:.2f}x"
    )


if __name__ == "__main__":
    main(sys.argv[1])
