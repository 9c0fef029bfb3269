"""What the Bokeh plots have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.property.descriptors import UnsetValueError
from bokeh.events import RangesUpdate
from bokeh.models import (
    BasicTicker,
    ColumnDataSource,
    CustomJSTickFormatter,
    DatetimeTicker,
    DatetimeTickFormatter,
    FixedTicker,
    NumeralTickFormatter,
    PlainText,
    Range1d,
)
from bokeh.plotting import figure

from fleetlens.fleet import Fleet
from fleetlens_app.shading import Viewport

INK = ["ink"]  # the tags of a glyph that the page keeps in the theme's text colour

_MOST_CATEGORY_TICKS = 10
# Enough digits to tell neighbouring ticks apart, even on a large offset.
_SHORT_TICKS = """
const gap = ticks.length > 1 ? Math.abs(ticks[1] - ticks[0]) : Math.abs(tick) || 1
const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(tick) / gap + 1)) + 1, 2), 15)
return tick.toLocaleString("en", {notation: "compact", maximumSignificantDigits: digits})
"""


def new_plot(name: str, tools: str = "", **options: Any) -> figure:
    """A plot that fills its panel. The style sheet gives it its colours, so it follows the theme."""
    plot = figure(
        name=name,
        x_range=Range1d(),
        y_range=Range1d(),
        tools=tools,
        toolbar_location="right" if tools else None,
        sizing_mode="stretch_both",
        background_fill_color=None,
        border_fill_color=None,
        outline_line_color=None,
        **options,
    )
    plot.toolbar.update(logo=None, stylesheets=[".bk-divider { display: none }"])
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_tick_out=2,
            major_label_text_font_size="11px",
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
            axis_label_standoff=3,
            formatter=CustomJSTickFormatter(code=_SHORT_TICKS),
        )
    return plot


def set_range(axis_range: Range1d, low: float, high: float, margin: float = 0.0) -> None:
    """Show this range, and come back to it on a reset."""
    start, end = low - margin * (high - low), high + margin * (high - low)
    axis_range.update(reset_start=start, reset_end=end, start=start, end=end)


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

    def __init__(self, plot: figure) -> None:
        self._source = ColumnDataSource(
            {"image": [], "x": [], "y": [], "dw": [], "dh": []}, name=f"{plot.name}-image"
        )
        plot.image_rgba("image", "x", "y", "dw", "dh", source=self._source)

    def show(self, image: np.ndarray | None, view: Viewport) -> None:
        (x0, x1), (y0, y1) = view.x, view.y
        row = {"image": image, "x": x0, "y": y0, "dw": x1 - x0, "dh": y1 - y0}
        self._source.data = {name: [] if image is None else [value] for name, value in row.items()}


class TimeAxis:
    """Where a fleet's steps lie along x: at clock times, step numbers or named categories."""

    def __init__(self, fleet: Fleet) -> None:
        self._times = times = fleet.times
        if isinstance(times, pd.DatetimeIndex):
            # Bokeh knows no zones. One fixed offset keeps the axis in order through a clock change.
            last = times[-1].tz_convert(fleet.receipt.zone)
            self.positions = (times + last.utcoffset()).as_unit("ms").asi8.astype(float)
            offset = f", UTC{last.isoformat()[-6:]}" if last.tzname() != "UTC" else ""
            self._label = f"Time ({fleet.receipt.zone}{offset})"
        else:
            self.positions = times.to_numpy(float) if fleet.ordered else np.arange(len(times), dtype=float)
            self._label = "Step" if fleet.ordered else "Category"
        self._ordered = fleet.ordered
        self.step = (self.positions[-1] - self.positions[0]) / max(len(times) - 1, 1) or 1.0

    def steps(self, x: tuple[float, float]) -> tuple[float, float]:
        """A range along x, in steps."""
        return (x[0] - self.positions[0]) / self.step, (x[1] - self.positions[0]) / self.step

    def apply(self, plot: figure) -> None:
        """Put this axis on a plot, and show all of it."""
        ticker, formatter, names = BasicTicker(min_interval=1), NumeralTickFormatter(format="0,0"), {}
        if isinstance(self._times, pd.DatetimeIndex):
            ticker = DatetimeTicker(desired_num_ticks=8)
            formatter = DatetimeTickFormatter(
                hours="%H:%M", hourmin="%H:%M", minutes="%H:%M", minsec="%H:%M:%S", days="%d %b", context=None
            )
        elif not self._ordered:
            stride = -(-len(self._times) // _MOST_CATEGORY_TICKS)
            names = {step: PlainText(self._times[step]) for step in range(0, len(self._times), stride)}
            ticker = FixedTicker(ticks=list(names))
        plot.xaxis[0].update(
            ticker=ticker, formatter=formatter, major_label_overrides=names, axis_label=self._label
        )
        plot.xgrid.ticker = ticker
        ends = self.positions[0] - self.step / 2, self.positions[-1] + self.step / 2
        set_range(plot.x_range, *ends)
        plot.x_range.bounds = ends
