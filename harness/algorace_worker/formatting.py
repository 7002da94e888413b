"""Quantities as people read them."""


def format_significant(value: float) -> str:
    """Three significant digits, without an exponent for any ordinary ratio."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:#.3g}".rstrip(".")


def format_duration(seconds: float) -> str:
    """Format seconds to three significant digits, in s, ms, us or ns."""
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= 0.9995 * scale:
            return f"{format_significant(seconds / scale)} {unit}"
    return f"{format_significant(seconds / 1e-9)} ns"


def format_bytes(count: float) -> str:
    """Format a byte count to three significant digits, in GB, MB, kB or B."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= 0.9995 * scale:
            return f"{format_significant(count / scale)} {unit}"
    return f"{count:.0f} B"
