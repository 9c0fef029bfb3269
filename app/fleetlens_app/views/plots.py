"""What the Bokeh plots have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.core.property.descriptors import UnsetValueError
from bokeh.events import RangesUpdate
from bokeh.models import (
    ColumnDataSource,
    CustomJSTickFormatter,
    NoOverlap,
    Range1d,
)
from bokeh.plotting import figure

from fleetlens_app.shading import Viewport

INK = ["ink"]  # the tags of a glyph that the page keeps in the theme's text colour

# Enough digits to tell neighbouring ticks apart, even on a large offset, with the prefixes of `number`.
_SHORT_TICKS = """
const gap = ticks.length > 1 ? Math.abs(ticks[1] - ticks[0]) : Math.abs(tick) || 1
const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(tick) / gap + 1)) + 1, 2), 15)
return tick.toLocaleString("en", {notation: "compact", maximumSignificantDigits: digits})
  .replace("K", "k").replace("B", "G")
"""


def new_plot(name: str, tools: str = "", **options: Any) -> figure:
    side = "right" if tools else None
    plot = figure(
        name=name, x_range=Range1d(), y_range=Range1d(), tools=tools, toolbar_location=side, **options
    )
    style_plot(plot)
    return plot


def style_plot(plot: figure) -> None:
    """Make a plot fill its panel. The style sheet gives it its colours, so it follows the theme."""
    plot.update(
        output_backend="canvas",
        sizing_mode="stretch_both",
        background_fill_color=None,
        border_fill_color=None,
        outline_line_color=None,
    )
    plot.toolbar.update(logo=None, stylesheets=[".bk-divider { display: none }"])
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_tick_out=2,
            major_label_policy=NoOverlap(),
            major_label_text_font_size="11px",
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
            axis_label_standoff=3,
            formatter=CustomJSTickFormatter(code=_SHORT_TICKS),
        )


class Columns:
    """A named data source that is replaced whole."""

    def __init__(self, name: str, *columns: str) -> None:
        self.source = ColumnDataSource({column: [] for column in columns}, name=name)

    def set(self, **columns: Any) -> None:
        self.source.data = columns

    def clear(self) -> None:
        self.source.data = {column: [] for column in self.source.data}


def widened(low: float, high: float, margin: float) -> tuple[float, float]:
    return low - margin * (high - low), high + margin * (high - low)


def set_range(axis_range: Range1d, low: float, high: float, margin: float = 0.0) -> None:
    """Show this range, and come back to it on a reset."""
    start, end = widened(low, high, margin)
    axis_range.update(reset_start=start, reset_end=end, start=start, end=end)


def users_zoom(plot: figure, given: Viewport | None) -> Callable[[], None]:
    """A function that puts back what the plot shows now, if the user moved it from the ``given`` view."""
    view = viewport(plot)

    def restore() -> None:
        if given and view[:2] != given[:2]:
            (plot.x_range.start, plot.x_range.end), (plot.y_range.start, plot.y_range.end) = view.x, view.y

    return restore


def viewport(plot: figure) -> Viewport:
    """What the plot shows; a typical size until the browser has reported the real one."""
    try:
        width, height = plot.inner_width, plot.inner_height
    except UnsetValueError:
        width = height = 0
    x, y = (tuple(sorted([side.start, side.end])) for side in (plot.x_range, plot.y_range))
    return Viewport(x, y, min(max(width, 0), 4000) or 500, min(max(height, 0), 4000) or 250)


def on_viewport_change(plot: figure, redraw: Callable[[], None]) -> None:
    """Call ``redraw`` after a zoom, a pan or a resize."""
    plot.on_event(RangesUpdate, lambda event: redraw())
    # That event comes half a second after a zoom. An end other than `set_range`'s is the user's move.
    plot.x_range.on_change("end", lambda attr, old, new: redraw() if new != plot.x_range.reset_end else None)
    for side in ("inner_width", "inner_height"):
        plot.on_change(side, lambda attr, old, new: redraw() if new > 0 else None)


class ImageLayer:
    """A picture, made on the server, of what lies in a plot's viewport."""

    def __init__(self, plot: figure, name: str = "image") -> None:
        self._picture = Columns(f"{plot.name}-{name}", "image", "x", "y", "dw", "dh")
        plot.image_rgba("image", "x", "y", "dw", "dh", source=self._picture.source)

    def clear(self) -> None:
        self._picture.clear()

    def show(self, image: np.ndarray | None, view: Viewport) -> None:
        (x0, x1), (y0, y1) = view.x, view.y
        if image is None:
            self.clear()
        else:
            self._picture.set(image=[image], x=[x0], y=[y0], dw=[x1 - x0], dh=[y1 - y0])
