"""Numbers as people read them."""

import math

_PREFIXES = ["", "k", "M", "G", "T", "P", "E"]
_TAKE_PREFIXES = ("B", "B/s", "bit", "bit/s")


def number(value: float, unit: str = "") -> str:
    """Three significant digits, such as "0.0123", "45.6 ms" or "1.2M"."""
    if not math.isfinite(value):
        return "–"
    rounded = float(f"{value:.3g}")
    thousands = min(int(math.log10(max(abs(rounded), 1)) // 3), len(_PREFIXES) - 1)
    digits, prefix = f"{rounded / 1000**thousands:.3g}", _PREFIXES[thousands]
    if unit in _TAKE_PREFIXES:
        return f"{digits} {prefix}{unit}"
    return f"{digits}{prefix}{unit}" if unit in ("", "%", "/s") else f"{digits}{prefix} {unit}"


def percent(share: float) -> str:
    """A share that never rounds to none or all unless it is."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 host" or "1,200 hosts"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    """A length of time in the largest unit that it fills whole."""
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds % length == 0:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:,g} s" if seconds >= 1 else f"{seconds * 1000:g} ms"
