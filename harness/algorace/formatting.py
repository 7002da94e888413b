"""Quantities as people read them."""

from typing import Protocol

from algorace_worker.formatting import format_bytes, format_duration, format_significant

__all__ = ["format_bytes", "format_duration", "format_ratio", "format_significant"]


class _Ratio(Protocol):
    @property
    def value(self) -> float: ...

    @property
    def bounds(self) -> tuple[float, float] | None: ...


def format_ratio(ratio: _Ratio) -> str:
    """Format a ratio with its interval, such as "41.2x (39.0 to 43.5)"."""
    text = f"{format_significant(ratio.value)}x"
    if ratio.bounds is None or ratio.bounds[0] == ratio.bounds[1]:
        return text
    return f"{text} ({' to '.join(map(format_significant, ratio.bounds))})"
