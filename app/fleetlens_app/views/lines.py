"""Every line of the selected hosts, shaded, beside the median of all."""

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, PlainText, WheelZoomTool

from fleetlens.summaries.lines import envelope, value_range
from fleetlens.summaries.profiles import evenly
from fleetlens.wording import moments
from fleetlens_app.palette import NEUTRAL
from fleetlens_app.shading import MOST_LINES, shade_lines
from fleetlens_app.state.selection import Selection
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import (
    INK,
    ImageLayer,
    new_plot,
    on_viewport_change,
    set_range,
    viewport,
)
from fleetlens_app.views.time_axis import TimeAxis

_MOST_POINTS = 1200
_HOSTS_FOR_RANGE = 2000


class Lines:
    def __init__(self, session: Session) -> None:
        self._jobs, self._state = session.jobs, session.fleet
        self._dataset: object = None
        self.plot = plot = new_plot("lines", "box_zoom,pan,reset", min_border_left=48)
        self._image = ImageLayer(plot)
        self._medians = ColumnDataSource({"x": [], "selected": [], "all": [], "when": []})
        plot.line("x", "all", source=self._medians, color=NEUTRAL, line_dash=[4, 3], line_width=1.5)
        median = plot.line("x", "selected", source=self._medians, line_width=1.2)
        median.glyph.tags = INK
        zoom = WheelZoomTool(dimensions="width")
        tooltips = [("At", "@when"), ("Median", "@selected"), ("All hosts", "@all")]
        plot.add_tools(
            zoom, HoverTool(renderers=[median], tooltips=tooltips, mode="vline", visible=False, limit=1)
        )
        plot.toolbar.active_scroll = zoom
        self._state.param.watch(self._show, "selection")
        on_viewport_change(plot, self._redraw)

    def _show(self, *events: object) -> None:
        if not (selection := self._state.selection):
            return
        level = selection.level
        if level.scope.dataset is not self._dataset:
            self._dataset, self._axis = level.scope.dataset, TimeAxis(level.fleet)
            self._axis.apply(self.plot)
        steps, medians = envelope(
            np.column_stack([selection.profile.median, level.profile.median]), _MOST_POINTS
        )
        self._medians.data = {
            "x": self._axis.positions[steps],
            "selected": medians[:, 0],
            "all": medians[:, 1],
            "when": moments(level.fleet, steps),
        }
        self.plot.yaxis.axis_label = PlainText(
            level.settings.metric + (f" ({level.unit})" if level.unit else "")
        )
        set_range(self.plot.y_range, *_extent(selection), margin=0.04)
        self._redraw()

    def _redraw(self) -> None:
        if not (selection := self._state.selection):
            return
        view = viewport(self.plot)
        in_steps = view._replace(x=self._axis.steps(view.x))

        def shade() -> np.ndarray:
            return shade_lines(
                selection.level.values, evenly(selection.rows, MOST_LINES), selection.colour, in_steps
            )

        self._jobs.submit("lines", shade, lambda image: self._image.show(image, view))


def _extent(selection: Selection) -> tuple[float, float]:
    """The range of the selection's values, and of the median that they are compared with."""
    sample = selection.level.values[evenly(selection.rows, _HOSTS_FOR_RANGE)]
    extremes = [extreme.reduce(sample, axis=None) for extreme in (np.fmin, np.fmax)]
    return value_range(np.append(selection.level.profile.median, extremes))
