"""Where a profile's time goes, and which function explains the difference between two."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from algorace.records import Frame, Profile

MIN_EXPLAINED_FRACTION = 0.2


def compute_self_fractions(profile: Profile, *, by_line: bool) -> list[tuple[Frame, float]]:
    """The fraction of samples in which each function or line is innermost, largest first."""
    counts: Counter[Frame] = Counter()
    for frames, count in profile.stacks:
        frame = frames[-1]
        counts[frame if by_line else Frame(frame.function, frame.file)] += count
    return [(frame, count / counts.total()) for frame, count in counts.most_common()]


@dataclass(frozen=True)
class FunctionChange:
    """A function's own seconds in one call of the benchmark, in two entries."""

    function: str
    file: str
    old_seconds: float
    new_seconds: float

    @property
    def difference(self) -> float:
        return self.new_seconds - self.old_seconds


def compare_profiles(
    old: Profile, old_seconds: float, new: Profile, new_seconds: float
) -> list[FunctionChange]:
    """Those that explain most of the difference come first."""
    times: list[dict[tuple[str, str], float]] = [{}, {}]
    for side, profile, seconds in zip(times, (old, new), (old_seconds, new_seconds), strict=True):
        for frame, fraction in compute_self_fractions(profile, by_line=False):
            # Directories, and the suffix of a compiled module, differ between environments.
            key = frame.function, PurePath(frame.file).name.partition(".")[0]
            side[key] = side.get(key, 0.0) + fraction * seconds
    keys = dict.fromkeys([*times[0], *times[1]])
    changes = [FunctionChange(*key, *(side.get(key, 0.0) for side in times)) for key in keys]
    return sorted(changes, key=lambda change: change.difference, reverse=new_seconds > old_seconds)


def explain_difference(changes: list[FunctionChange]) -> str:
    total = sum(change.difference for change in changes)
    noun = "slowdown" if total > 0 else "speed-up"
    fraction = changes[0].difference / total if total else 0.0
    if fraction < MIN_EXPLAINED_FRACTION:
        return f"No one function accounts for a fifth of the {noun}"
    amount = "all" if fraction >= 1 else f"{fraction:.0%}"
    return f"`{changes[0].function}` accounts for {amount} of the {noun}"
