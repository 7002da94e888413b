"""The peak resident memory of one call, native allocations included. Linux only."""

import ctypes
import re
from pathlib import Path

_PROCESS_DIRECTORY = Path("/proc/self")


def _read_status_bytes(key: str) -> int | None:
    match = re.search(rf"{key}:\s+(\d+)", (_PROCESS_DIRECTORY / "status").read_text())
    return int(match[1]) * 1024 if match else None


def read_retained_bytes() -> int | None:
    """The resident memory that is not a mapped file's, once the allocator has released its own."""
    # Otherwise a call would reuse what the allocator kept from earlier calls, and seem free.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return _read_status_bytes("RssAnon") if _PROCESS_DIRECTORY.exists() else None


def reset_peak_memory() -> int | None:
    """Reset the high-water mark. Returns the resident bytes, or `None` if there is no such mark."""
    try:
        (_PROCESS_DIRECTORY / "clear_refs").write_text("5")
    except OSError:
        return None
    return _read_status_bytes("VmRSS")


def read_peak_increase(initial_bytes: int | None) -> int | None:
    if initial_bytes is None or (peak_bytes := _read_status_bytes("VmHWM")) is None:
        return None
    return max(0, peak_bytes - initial_bytes)
