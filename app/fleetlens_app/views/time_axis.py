"""The x axis of the plots over time, and marking a stretch of it."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from bokeh.events import SelectionGeometry
from bokeh.models import (
    BasicTicker,
    BoxSelectTool,
    CustomJSTickFormatter,
    DatetimeTicker,
    DatetimeTickFormatter,
    FixedTicker,
    NumeralTickFormatter,
)
from bokeh.plotting import figure

from fleetlens.export.colours import ACCENT
from fleetlens.fleet import Fleet
from fleetlens_app.views.plots import Columns, set_range

_MOST_CATEGORY_TICKS = 10
_CLOCK_FORMATS = {"days": "%d %b"}
_CLOCK_FORMATS |= dict.fromkeys(["hours", "hourmin", "minutes"], "%H:%M")
_CLOCK_FORMATS |= dict.fromkeys(["minsec", "seconds"], "%H:%M:%S")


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

    def rows(self, x: tuple[float, float], margin: int = 0) -> slice:
        """The steps within a range along x and ``margin`` more to either side; at least one."""
        first, last = self.steps(x)
        start = int(np.clip(np.ceil(first) - margin, 0, len(self.positions) - 1))
        return slice(start, int(np.clip(np.floor(last) + 1 + margin, start + 1, len(self.positions))))

    def edges(self, steps: np.ndarray) -> np.ndarray:
        """Where along x each step begins, half way from the one before."""
        return self.positions[0] + self.step * (steps - 0.5)

    def apply(self, plot: figure) -> None:
        """Put this axis on a plot, and show all of it."""
        ticker, formatter = BasicTicker(min_interval=1), NumeralTickFormatter(format="0,0")
        if isinstance(self._times, pd.DatetimeIndex):
            ticker = DatetimeTicker(desired_num_ticks=8)
            formatter = DatetimeTickFormatter(**_CLOCK_FORMATS, context=None)
        elif not self._ordered:
            # Not `major_label_overrides`: the browser keeps those after they are taken away.
            ticker = FixedTicker()
            formatter = CustomJSTickFormatter(args={"names": self._times.tolist()}, code="return names[tick]")
        plot.xaxis[0].update(ticker=ticker, formatter=formatter, axis_label=self._label)
        plot.xgrid.ticker = ticker
        set_range(plot.x_range, *self.edges(np.array([0, len(self.positions)])))

    def name_categories(self, plot: figure, importance: np.ndarray) -> None:
        """Put ticks at the most important categories that have room for a name."""
        if self._ordered:
            return
        ticks: list[int] = []
        for step in np.argsort(-importance, kind="stable").tolist():
            if all(abs(step - tick) >= len(importance) / _MOST_CATEGORY_TICKS for tick in ticks):
                ticks.append(step)
        plot.xaxis[0].ticker.ticks = sorted(ticks)


class Brush:
    """Makes a drag across a plot report its range along x."""

    def __init__(
        self, plot: figure, description: str, brushed: Callable[[tuple[float, float]], None]
    ) -> None:
        self._marked = Columns(f"{plot.name}-brush", "left", "right")
        strip = plot.vstrip("left", "right", source=self._marked.source, color=ACCENT, fill_alpha=0.1)
        tool = BoxSelectTool(renderers=[strip], dimensions="width", description=description)
        plot.add_tools(tool)
        plot.toolbar.active_drag = tool

        def report(event: SelectionGeometry) -> None:
            if event.final:
                left, right = sorted([event.geometry["x0"], event.geometry["x1"]])
                brushed((left, right))

        plot.on_event(SelectionGeometry, report)

    def show(self, axis: TimeAxis, rows: slice | None) -> None:
        left, right = axis.edges(np.array([[rows.start], [rows.stop]] if rows else [[], []]))
        self._marked.set(left=left, right=right)
