"""One host's metrics, a lane each, under its regimes and its anomaly score."""

import numpy as np
from bokeh.events import Tap
from bokeh.models import CrosshairTool, FixedTicker, HoverTool, LabelSet, WheelZoomTool

from fleetlens.summaries.lines import envelope, value_range
from fleetlens.summaries.profiles import percentiles
from fleetlens.wording import moments, number
from fleetlens_app.palette import NEUTRAL
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import INK, Columns, new_plot, on_viewport_change, set_range, viewport
from fleetlens_app.views.ribbon import LINE_BOTTOM, LINE_TOP, Ribbon, ScoreLane, Visible
from fleetlens_app.views.stack import Stack
from fleetlens_app.views.time_axis import Brush, TimeAxis

_POINTS_PER_PIXEL = 2
_LANE_PIXELS = 56
_TAP_PIXELS = 12


class Timeline:
    """All lanes share one figure, which draws far quicker than several. Metric i spans y = −i−1 to −i."""

    def __init__(self, session: Session) -> None:
        self._state = state = session.host
        self._notebook = session.notebook
        self.plot = plot = new_plot("timeline", "xpan,reset", min_border_left=48)
        plot.grid.visible = False
        plot.yaxis.ticker = self._ticker = FixedTicker()
        self._ribbon, self._stack, self._score = Ribbon(plot), Stack(plot), ScoreLane(plot)
        self._lanes, self._names = Columns("lanes", "x", "y"), Columns("lane-names", "y", "text")
        self._readout = Columns("readout", "x")
        self._ticks: dict[float, str] = {}

        plot.line("x", "y", source=self._lanes.source, line_alpha=0.8).glyph.tags = INK
        font = {"text_font_size": "11.5px", "text_font_style": "bold", "tags": INK}
        plot.add_layout(
            LabelSet(x=6, x_units="screen", y="y", text="text", source=self._names.source, **font)
        )
        probe = plot.line("x", 0, source=self._readout.source, line_alpha=0)
        self._hover = HoverTool(
            renderers=[probe], mode="vline", visible=False, limit=1, point_policy="follow_mouse"
        )
        zoom = WheelZoomTool(dimensions="width")
        plot.add_tools(
            zoom, self._hover, CrosshairTool(dimensions="height", line_color=NEUTRAL, visible=False)
        )
        plot.toolbar.active_scroll = zoom
        self._brush = Brush(
            plot, "Mark a stretch as normal", lambda x: state.judge_against(self._axis.rows(x))
        )

        state.param.watch(self._show_host, "host")
        state.param.watch(self._draw_ribbon, "regimes")
        session.notebook.param.watch(self._draw_ribbon, "notes")
        state.param.watch(self._draw_score, "judgement")
        state.param.watch(self._mark_events, ["judgement", "event"])
        on_viewport_change(plot, self._draw)
        plot.on_event(Tap, self._tap)

    def _show_host(self, *events: object) -> None:
        if not (host := self._state.host):
            return
        self._axis, self._values = TimeAxis(host.fleet), host.frame.to_numpy()
        if host.members:
            medians = percentiles(self._values.reshape(len(host.members), -1), [0.5])
            self._values = medians.reshape(-1, host.frame.shape[1])
        self._axis.apply(self.plot)
        units = host.fleet.units
        names = [f"{metric} ({units[metric]})" if metric in units else metric for metric in host.frame]
        self._names.set(
            y=LINE_TOP + 0.02 - np.arange(len(names) + 1),
            text=["", *(f"{name}, median" for name in names)] if host.members else ["anomaly score", *names],
        )
        self._hover.tooltips = [("At", "@when"), *((name, f"@lane{lane}") for lane, name in enumerate(names))]
        self._top = 0.8 * len(names) + 0.5 if host.members else 1 + min(0.06 * (len(names) + 1), 0.45)
        extent = -len(names), self._top
        self._ribbon.place(*extent)
        self.plot.min_height = _LANE_PIXELS * (len(names) + 1)
        set_range(self.plot.y_range, *extent)
        self._draw()

    def _visible(self) -> Visible:
        view = viewport(self.plot)
        return Visible(self._axis, self._axis.rows(view.x, margin=1), _POINTS_PER_PIXEL * view.width)

    def _draw(self) -> None:
        if not (host := self._state.host):
            return
        _, rows, points = self._visible()
        steps, values = envelope(self._values[rows], points)
        steps = steps + rows.start
        x, ys, self._ticks = self._axis.positions[steps], [], {}
        for lane, series in enumerate(values.T):
            low, high = value_range(series)
            bottom, top = LINE_BOTTOM - 1 - lane, LINE_TOP - 1 - lane
            ys.append((bottom + (series - low) * ((top - bottom) / (high - low))).astype(np.float32))
            self._ticks |= {round(bottom, 2): number(low), round(top, 2): number(high)}
        # One line runs through all lanes, broken between them by a NaN.
        broken = np.column_stack([ys, np.full(len(ys), np.nan, np.float32)])
        self._lanes.set(x=np.tile(np.append(x, x[-1]), len(ys)), y=broken.ravel())
        readings = {f"lane{lane}": series for lane, series in enumerate(values.T)}
        self._readout.set(x=x, when=moments(host.fleet, steps), **readings)
        self._draw_ribbon()
        self._draw_score()

    def _draw_ribbon(self, *events: object) -> None:
        if host := self._state.host:
            regimes, visible = self._state.regimes, self._visible()
            self._ribbon.draw(None if host.members else regimes, visible, self._notebook.notes.names)
            self._stack.draw(host, regimes, visible, self._top)

    def _draw_score(self, *events: object) -> None:
        if self._state.host:
            ticks = self._ticks | self._score.draw(self._state.judgement, self._visible())
            self._ticker.ticks, self.plot.yaxis.major_label_overrides = sorted(ticks), ticks

    def _events(self) -> list:
        return self._state.judgement.review.events if self._state.judgement else []

    def _mark_events(self, *events: object) -> None:
        if self._state.host:
            self._score.mark(self._events(), self._state.event, self._axis)
            self._brush.show(self._axis, self._state.judgement and self._state.judgement.reference)

    def _tap(self, tap: Tap) -> None:
        if member := self._stack.host_at(tap.y):
            self._state.open(self._state.host.fleet, member)
            return
        view = viewport(self.plot)
        reach = _TAP_PIXELS * np.ptp(view.x) / view.width
        rows = self._axis.rows((tap.x - reach, tap.x + reach), margin=1)
        if near := [event for event in self._events() if event.start < rows.stop and rows.start < event.stop]:
            self._state.event = min(near, key=lambda event: event.stop - event.start)
