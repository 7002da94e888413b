"""pyperf's runner, which records every timed value."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import pyperf

# The rest of what pyperf collects holds host names and paths, or changes with every value.
KEPT_METADATA = (
    "aslr",
    "cpu_count",
    "cpu_model_name",
    "perf_version",
    "platform",
    "python_implementation",
    "python_version",
    "timer",
)


class _Runner(pyperf.Runner):  # type: ignore[misc]
    def _worker(self, task: Any) -> Any:
        """Omit what pyperf's own method does around the values.

        It would move the process to the kernel's isolated CPUs, whatever the user's affinity, and
        it would read the machine's metadata again, which takes longer than a slice.
        """
        task.collect_metadata = dict
        return pyperf.Benchmark((task.create_run(),))


class PyperfRecorder:
    """pyperf allows one runner in a process, so there can be only one of these."""

    def __init__(self) -> None:
        self._runner = _Runner()
        self._options = self._runner.parse_args(["--worker", "--loops=1", "--warmups=0"])
        self._names = itertools.count()

    def record_values(
        self, time_loops: Callable[[int], float], loops: int, value_count: int = 1
    ) -> tuple[float, ...]:
        """Return the seconds per call of each of `value_count` runs of `time_loops(loops)`."""
        self._options.loops, self._options.values = loops, value_count
        return tuple(self._runner.bench_time_func(str(next(self._names)), time_loops).get_values())


@functools.cache
def collect_metadata() -> dict[str, Any]:
    metadata = pyperf.Run([1.0]).get_metadata()
    return {key: metadata[key] for key in KEPT_METADATA if key in metadata}
