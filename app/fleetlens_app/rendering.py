"""HTML from templates. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fleetlens.export.colours import colour
from fleetlens.series.pixels import envelope
from fleetlens.text import numbers, regimes, times
from fleetlens.text.lists import capitalised, listing
from fleetlens.text.numbers import counted
from fleetlens_app.advice import with_controls
from fleetlens_app.palette import selection_colour

STATIC = Path(__file__).parent / "static"
STYLE = (STATIC / "console.css").read_text(encoding="utf-8")
LOGO = "data:image/svg+xml," + quote((STATIC / "logo.svg").read_text(encoding="utf-8"))

_SPARK_POINTS, _BAND_POINTS = 160, 100


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(context)


def _spark_points(series: np.ndarray, scale: tuple[float, float], most: int) -> list[str]:
    """The points of a series in a 1000 × 100 SVG box; an empty string stands for a gap."""
    low, high = scale
    steps, values = envelope(series[:, None], most)
    xs, ys = steps * 1000 // max(len(series) - 1, 1), np.rint(100 * (high - values[:, 0]) / (high - low))
    bends = np.ones(len(ys), bool)
    bends[1:-1] = (ys[1:-1] != ys[:-2]) | (ys[1:-1] != ys[2:])
    points = zip(xs[bends].tolist(), ys[bends].tolist(), strict=True)
    return [f"{x},{int(y)}" if y == y else "" for x, y in points]


def spark_line(series: np.ndarray, scale: tuple[float, float], most_points: int = _SPARK_POINTS) -> str:
    """An SVG path that breaks at gaps."""
    stretches = "|".join(_spark_points(series, scale, most_points)).split("||")
    return "".join(f"M{points}h0" for stretch in stretches if (points := stretch.replace("|", " ").strip()))


def spark_band(
    low: np.ndarray, high: np.ndarray, scale: tuple[float, float], most: int = _BAND_POINTS
) -> str:
    """The corners of an SVG polygon between two series."""
    return " ".join(_spark_points(low, scale, most) + _spark_points(high, scale, most)[::-1])


_templates = Environment(
    loader=PackageLoader("fleetlens_app"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    counted=counted,
    with_controls=with_controls,
    capitalised=capitalised,
    plural="{}s".format,
    dependency=regimes.dependency,
    relation=regimes.relation,
    number=numbers.number,
    percent=numbers.percent,
    thousands="{:,}".format,
    spark_line=spark_line,
)
_templates.globals.update(
    zip=zip,
    listing=listing,
    STYLE=STYLE,
    LOGO=LOGO,
    STILL_FALLING=regimes.STILL_FALLING,
    colour=colour,
    selection_colour=selection_colour,
    regime_name=regimes.regime_name,
    set_aside_summary=regimes.set_aside_summary,
    stretch=times.stretch,
    typed_time=times.typed_time,
    moment=times.moment,
)
