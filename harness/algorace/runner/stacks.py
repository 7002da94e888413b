"""py-spy's folded stacks, as the frames of the timed calls alone."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from algorace.records import Frame
from algorace_worker.redaction import hide_home_directory

MAX_KERNEL_BYTES = 2**18
_FRAME = re.compile(r"(.*?) \(([^()]*?)(?::(\d+))?\)")
_HOST_DIRECTORY = re.escape(str(PurePath(__file__).parent.parent))
_HARNESS_FILE = re.compile(rf"(^{_HOST_DIRECTORY}|/algorace_worker|/algorace_problems)/.*\.py$")
_TIMED_LOOPS = ("_run_loop", "_run_async_loop")
_GLUE_PREFIXES = ("__Pyx_", "__pyx_tp_", "__pyx_fuse")
BUILT_IN = Frame("[built-in code]", "")


def _parse_frame(text: str, kernels: Sequence[tuple[int, str]]) -> Frame:
    match = _FRAME.fullmatch(text)
    function, file, line = match.groups() if match else (text, "", None)
    if not function.startswith("0x"):
        # py-spy leaves the module's name in front of a `cdef` function's.
        stem = PurePath(file).name.partition(".")[0]
        name = function if file.endswith(".py") else function.removeprefix(f"{stem}_")
        return Frame(name, file, int(line or 0) or None)
    # An address with no symbol is in a numba kernel, or else in a stripped library.
    address = int(function, 16)
    index = bisect.bisect(kernels, address, key=lambda kernel: kernel[0]) - 1
    if not file.startswith("/") and index >= 0 and address - kernels[index][0] < MAX_KERNEL_BYTES:
        return Frame(kernels[index][1], "numba")
    return Frame(f"[{PurePath(file).name.strip('?') or 'native code'}]", file)


def _is_harness_frame(frame: Frame) -> bool:
    return bool(_HARNESS_FILE.search(frame.file))


def _select_timed_frames(frames: list[Frame]) -> list[Frame] | None:
    """`None` for a sample of the harness, or of the untimed calls that prepare an instance."""
    functions = [frame.function for frame in frames if _is_harness_frame(frame)]
    if not functions:
        return frames or None  # It is another thread's.
    if "time_single_call" in functions or not set(_TIMED_LOOPS) & set(functions):
        return None
    start = max(index for index, frame in enumerate(frames) if frame.function in _TIMED_LOOPS)
    return [frame for frame in frames[start:] if not _is_harness_frame(frame)] or [BUILT_IN]


def _shorten_path(file: str, directory: str) -> str:
    path = file.rpartition("/site-packages/")[2].removeprefix(f"{directory}/")
    # The directories of a cached build or of the standard library say nothing.
    path = re.sub(
        r".*/(build-[0-9a-f]{32}/source|cython/[0-9a-f]{32}/\w+|lib/python3[.\w]+)/", "", path
    )
    return hide_home_directory(path)


def parse_stacks(
    text: str, kernels: Mapping[int, str], directory: str
) -> tuple[tuple[tuple[Frame, ...], int], ...]:
    """`kernels` names numba's by address. Paths under `directory` become relative."""
    counts: Counter[tuple[Frame, ...]] = Counter()
    ordered_kernels = sorted(kernels.items())
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = [_parse_frame(each, ordered_kernels) for each in stack.split(";") if each]
        if selected := _select_timed_frames(frames):
            named = (
                Frame(frame.function, _shorten_path(frame.file, directory), frame.line)
                for frame in selected
                if not frame.function.startswith(_GLUE_PREFIXES)
            )
            # The frames of a stripped library all have one name.
            stack_frames = tuple(frame for frame, _ in itertools.groupby(named))
            counts[stack_frames or (BUILT_IN,)] += int(count)
    return tuple(counts.most_common())
