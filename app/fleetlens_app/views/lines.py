"""Every line of the selected hosts, shaded, beside those of their peers."""

from typing import Any

import numpy as np
from bokeh.events import Tap
from bokeh.models import HoverTool, PlainText, WheelZoomTool

from fleetlens.analysis.evidence import first_step_shown
from fleetlens.analysis.selection import Selection
from fleetlens.export.colours import ACCENT, ALARM, NEUTRAL
from fleetlens.series.pixels import envelope, readable_range, value_range
from fleetlens.series.profiles import most_typical, profile
from fleetlens.series.sampling import evenly
from fleetlens.text.times import moments
from fleetlens_app.palette import selection_colour
from fleetlens_app.shading import MOST_LINES, Viewport, shade_lines
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import (
    INK,
    Columns,
    ImageLayer,
    new_plot,
    on_viewport_change,
    set_range,
    users_zoom,
    viewport,
    widened,
)
from fleetlens_app.views.time_axis import Brush, TimeAxis

_MOST_POINTS = 1200
_HOSTS_FOR_RANGE = 2000
_PEERS_DRAWN, _ODDEST_DRAWN = 100, 200
_LEAST_WINDOW = 2


class Lines:
    def __init__(self, session: Session) -> None:
        self._jobs, self._state = session.jobs, session.fleet
        self.plot = plot = new_plot("lines", "pan,reset", min_border_left=48)
        self._session, self._label = session, ""
        self._given: Viewport | None = None  # before any zoom of the user's
        self._peers, self._image = ImageLayer(plot, "peers"), ImageLayer(plot)
        self._medians, self._onset = Columns("medians", "x", "own", "peers", "when"), Columns("onset", "x")
        plot.vspan("x", source=self._onset.source, color=ALARM, line_dash=[3, 3])
        self._alert = Columns("alert", "x")
        plot.vspan("x", source=self._alert.source, color=ACCENT, line_width=1.5)
        plot.on_event(Tap, self._tapped)
        plot.line("x", "peers", source=self._medians.source, color=NEUTRAL, line_dash=[4, 3], line_width=1.5)
        median = plot.line("x", "own", source=self._medians.source, line_width=1.2)
        median.glyph.tags = INK
        zoom = WheelZoomTool(dimensions="width")
        tooltips = [("At", "@when"), ("Median", "@own"), ("Peers", "@peers")]
        plot.add_tools(
            zoom, HoverTool(renderers=[median], tooltips=tooltips, mode="vline", visible=False, limit=1)
        )
        plot.toolbar.active_scroll = zoom
        self._brush = Brush(plot, "Group by a stretch of time", self._brushed)
        session.param.watch(self._set_axis, "dataset")
        self._state.param.watch(self._show, "selection")
        on_viewport_change(plot, self._redraw)

    def _set_axis(self, event: Any) -> None:
        self._restore_zoom = users_zoom(self.plot, self._given)
        self._axis = TimeAxis(event.new.fleet)
        self._axis.apply(self.plot)

    def _show(self, *events: object) -> None:
        if not (selection := self._state.selection):
            return
        level, axis = selection.level, self._axis
        medians = np.column_stack([selection.profile.median, selection.peer_profile.median])
        axis.name_categories(self.plot, abs(medians[:, 0] - np.nan_to_num(medians[:, 1])))
        steps, medians = envelope(medians, _MOST_POINTS)
        when = moments(level.fleet, steps)
        self._medians.set(x=axis.positions[steps], own=medians[:, 0], peers=medians[:, 1], when=when)
        self._onset.set(x=axis.edges(np.array([] if selection.onset is None else [selection.onset])))
        self._alert.set(x=axis.positions[[] if level.settings.at is None else [level.settings.at]])
        self._brush.show(axis, level.settings.window and slice(*level.settings.window))
        label = level.fleet.metric(level.metric).label
        if label != self._label:  # a new model makes Bokeh walk the whole document
            self._label, self.plot.yaxis.axis_label = label, PlainText(label)
        n_peers = _PEERS_DRAWN if selection.finding else 0
        peers = self._peer_rows = most_typical(level.values, selection.peers, n_peers)
        first = first_step_shown(selection.finding) if selection.onset is not None else 0
        set_range(self.plot.y_range, *_extent(selection, peers, 0), margin=0.04)
        if first:
            self.plot.y_range.start, self.plot.y_range.end = widened(*_extent(selection, peers, first), 0.04)
        self.plot.x_range.start, self.plot.x_range.end = axis.edges(np.array([first, len(axis.positions)]))
        self._given = viewport(self.plot)
        if self._session.refreshing:
            self._restore_zoom()
        self._redraw()

    def _redraw(self) -> None:
        if not (selection := self._state.selection):
            return
        view, values, peers = viewport(self.plot), selection.level.values, self._peer_rows
        in_steps = view._replace(x=self._axis.steps(view.x))

        def shade() -> list[np.ndarray | None]:
            layers = [(peers, NEUTRAL), (_rows_drawn(selection), selection_colour(selection))]
            return [
                shade_lines(values, rows, colour, in_steps) if len(rows) else None for rows, colour in layers
            ]

        def show(images: list[np.ndarray | None]) -> None:
            self._peers.show(images[0], view)
            self._image.show(images[1], view)

        self._jobs.submit("lines", shade, show)

    def _tapped(self, event: Tap) -> None:
        if self._state.level and self._state.level.fleet.ordered and event.x is not None:
            self._state.ask(at=self._axis.rows((event.x - self._axis.step / 2, event.x)).start)

    def _brushed(self, x: tuple[float, float]) -> None:
        steps = self._axis.rows(x)
        if steps.stop - steps.start >= _LEAST_WINDOW:
            self._state.regroup(window=(steps.start, steps.stop))


def _rows_drawn(selection: Selection) -> np.ndarray:
    """All of them, or a sample along with the oddest, which a sample alone would lose."""
    if len(selection.rows) <= MOST_LINES:
        return selection.rows
    scores = selection.level.model.outlier_scores_[selection.mask]
    oddest = selection.rows[np.argpartition(scores, -_ODDEST_DRAWN)[-_ODDEST_DRAWN:]]
    return np.union1d(evenly(selection.rows, MOST_LINES - _ODDEST_DRAWN), oddest)


def _extent(selection: Selection, peers: np.ndarray, first: int) -> tuple[float, float]:
    """The range of the selection's values from a step on, and of what they are compared with."""
    sample = selection.level.values[evenly(selection.rows, _HOSTS_FOR_RANGE), first:]
    extremes = value_range(sample) if selection.finding else readable_range(sample)
    others = np.vstack([selection.peer_profile.median, *profile(selection.level.values, peers)])
    return value_range(np.append(others[:, first:], extremes))
