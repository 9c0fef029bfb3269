"""Units, as dashboards print them after a number and as people put them in a header."""

import re
import unicodedata
from collections.abc import Sequence

Multiple = tuple[float, str]  # a factor, and the base unit that it leads to

_DECIMAL = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)}
_SMALL = {"m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9}
_MULTIPLES = _DECIMAL | {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15}
_SECONDS = {"sec": 1, "second": 1, "min": 60, "minute": 60, "hr": 3600, "hour": 3600, "day": 86_400}
_SECONDS |= {"week": 604_800, "year": 31_536_000}
_BITS_AND_BYTES = {"B": "B", "byte": "B", "bytes": "B", "b": "bit", "bit": "bit", "bits": "bit"}
_BITS_AND_BYTES |= {"Bps": "B/s", "bps": "bit/s"}
_PLAIN = ("%", "°C", "°F", "$", "€", "£", "m", "rpm", "dB", "dBm", "ppm", "lux", "bar", "psi")
_COUNTED = ("req", "ops", "io", "p", "c", "rd", "wr", "msg")

_UNITS: dict[str, Multiple] = {
    **{prefix: (factor, "") for prefix, factor in _MULTIPLES.items()},
    **{prefix: (factor, "B") for prefix, factor in _BINARY.items()},
    **{unit: (1.0, unit) for unit in _PLAIN + _COUNTED},
    **{f"{prefix}s": (factor, "s") for prefix, factor in (_SMALL | {"": 1.0}).items()},
    **{unit + plural: (factor, "s") for unit, factor in _SECONDS.items() for plural in ("", "s")},
    "h": (3600.0, "s"),
    "d": (86_400.0, "s"),
    **{
        prefix + unit: (factor, base)
        for prefix, factor in (_DECIMAL | _BINARY).items()
        for unit, base in _BITS_AND_BYTES.items()
    },
    **{
        prefix + unit: (factor, unit)
        for prefix, factor in (_DECIMAL | _SMALL | {"h": 100.0}).items()
        for unit in ("W", "Wh", "V", "A", "J", "Hz", "Pa")
    },
}
# Typed in one case. Nobody counts millibits, so "mb" is bytes.
_UNITS |= {unit.lower(): _UNITS[unit] for unit in ("MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB")}
_UNITS |= {unit.upper(): _UNITS[unit] for unit in ("ns", "us", "ms", "s", "sec", "min", "KiB", "MiB", "GiB")}
_NAME_ENDINGS = {"pct": "%", "percent": "%", "bytes": "B", "seconds": "s", "ms": "ms", "celsius": "°C"}
_BRACKETED = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]")


def scale_of(suffix: str) -> Multiple:
    """How to bring a number that ends in ``suffix`` to its base unit. An unknown unit is its own base."""
    unit, slash, period = unicodedata.normalize("NFKC", suffix).partition("/")
    multiple, _, rest = unit.rpartition(" ")  # "1.2K req/s"
    if multiple not in _MULTIPLES:
        return 1.0, suffix
    factor, base = _UNITS.get(rest, (1.0, rest))
    return _MULTIPLES[multiple] * factor, base + slash + period


def scales_of(suffixes: Sequence[str], *, bare: bool) -> list[Multiple]:
    """`scale_of`, where the other suffixes and any ``bare`` numbers settle those with two meanings."""
    scales = {suffix: scale_of(suffix) for suffix in suffixes}
    if {"mb", "gb"} & set(scales):
        scales |= {"kb": _UNITS["kB"], "b": _UNITS["B"]}
    if bare and set(scales) == {"", "m"}:  # Kubernetes writes 250m beside 1
        scales["m"] = (1e-3, "")
    return [scales[suffix] for suffix in suffixes]


def is_unit(text: str) -> bool:
    unit = unicodedata.normalize("NFKC", text).partition("/")[0].rpartition(" ")[2]
    # Single letters name racks and zones ("1c", "2d") more often than they are units.
    return bool(text) and unit in _UNITS and text not in ("b", "c", "d", "p", "A")


def split_unit(name: str) -> tuple[str, str]:
    """A header such as "latency (ms)" as its name and its unit, which is "" if it gives none."""
    match = _BRACKETED.fullmatch(name)
    return (match[1], match[2]) if match and is_unit(match[2]) else (name, "")


def implied_unit(metric: str) -> str:
    """The unit that ends a name such as ``cpu_pct`` or ``sent_bytes_total``."""
    return _NAME_ENDINGS.get(metric.casefold().removesuffix("_total").rpartition("_")[2], "")
