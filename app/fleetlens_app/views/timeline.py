"""One host's metrics under its regimes and its anomaly score."""

import numpy as np
import param
from bokeh.events import Tap
from bokeh.models import AllLabels, CrosshairTool, FixedTicker, WheelZoomTool

from fleetlens.export.colours import NEUTRAL
from fleetlens_app.state.session import Session
from fleetlens_app.views.lanes import Lanes
from fleetlens_app.views.plots import new_plot, on_viewport_change, set_range, viewport
from fleetlens_app.views.ribbon import MARK_PIXELS, Ribbon, ScoreLane, Visible
from fleetlens_app.views.slots import PageSlots
from fleetlens_app.views.stack import Stack
from fleetlens_app.views.time_axis import Brush, TimeAxis

_POINTS_PER_PIXEL = 2
_LEAST_LANE_PIXELS, _RIBBON_PIXELS = 40, 22
_STACK_SHARE = 0.5  # of the height
_STACK_GAP = 0.2  # of a lane, for the first one's name
_TAP_PIXELS = 12


class Timeline:
    """All parts share one figure, which draws far quicker than several. Its y counts lanes."""

    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._annotations = slots, session.annotations
        self._session, self._state = session, (state := session.host)
        self._page = 0
        self.plot = plot = new_plot("timeline", "xpan,reset", min_border_left=48)
        plot.grid.visible = False
        plot.yaxis.ticker = self._ticker = FixedTicker()
        plot.yaxis.major_label_policy = AllLabels()
        self._ribbon, self._stack, self._score = Ribbon(plot), Stack(plot), ScoreLane(plot)
        self._lanes = Lanes(plot)
        zoom = WheelZoomTool(dimensions="width")
        plot.add_tools(zoom, CrosshairTool(dimensions="height", line_color=NEUTRAL, visible=False))
        plot.toolbar.active_scroll = zoom
        self._brush = Brush(
            plot, "Mark a stretch as normal", lambda x: state.judge_against(self._axis.rows(x))
        )

        state.param.watch(self._show_host, "host")
        state.param.watch(self._draw_ribbon, "regimes")
        session.annotations.param.watch(self._draw_ribbon, "notes")
        state.param.watch(self._show_event, ["judgement", "event"])
        state.param.watch(self._reveal_event, "event_picked")
        state.param.watch(self._reorder, ["settings", "fitted"])
        slots.on("lanes-page", self._turn)
        on_viewport_change(plot, self._draw)
        plot.on_event(Tap, self._tap)

    def _show_host(self, *events: object) -> None:
        if host := self._state.host:
            self._axis = TimeAxis(host.fleet)
            self._axis.apply(self.plot)
            self._lanes.open(host)
            self._turn(0)

    def _show_event(self, *events: object) -> None:
        if self._state.host:
            self._turn(0)

    def _reorder(self, *events: param.parameterized.Event) -> None:
        if self._state.host and any(
            each.name == "fitted" or each.old.pinned != each.new.pinned for each in events
        ):
            self._turn(0)

    def _reveal_event(self, *events: object) -> None:
        """Bring the chosen event into view, at the same zoom if it fits."""
        (low, high), event = viewport(self.plot).x, self._state.event
        start, stop = self._axis.edges(np.array([event.start, event.stop]))
        if start < low or stop > high:
            first, last = self._axis.edges(np.array([0, len(self._axis.positions)]))
            width = min(max(high - low, 1.2 * (stop - start)), last - first)
            low = float(np.clip((start + stop - width) / 2, first, last - width))
            self.plot.x_range.update(start=low, end=low + width)
            self._draw()

    def _turn(self, page: int) -> None:
        self._page = max(page, 0)
        self._draw()

    def _lay_out(self) -> list[str]:
        """Share out the height, and return the metrics that have room."""
        host, event, height = self._state.host, self._state.event, viewport(self.plot).height
        above = _STACK_SHARE * height if host.members else _RIBBON_PIXELS + MARK_PIXELS
        score_lanes = 0 if host.members else 1
        room = max(int((height - above) // _LEAST_LANE_PIXELS) - score_lanes, 1)
        metrics = list(host.frame)
        first = [metric for metric in self._state.settings.pinned if metric in host.frame]
        if len(metrics) > room:
            first += list(event.contributions.index[:room]) if event else []
            first += self._state.fitted.model.channels_ if self._state.fitted else []
        metrics = list(dict.fromkeys([*first, *metrics]))
        page = min(self._page, (len(metrics) - 1) // room)
        shown = metrics[page * room :][:room]
        n_peers = host.peers.count if self._state.judgement else 0
        self._slots.show(
            "lanes", n_peers=n_peers, page=page, first=page * room, count=len(shown), total=len(metrics)
        )

        n_lanes = min(len(metrics), room)
        per_pixel = (n_lanes + score_lanes) / max(height - above, 1)
        self._top = score_lanes + above * per_pixel
        self._marks_y = 1 + MARK_PIXELS / 2 * per_pixel
        self._ribbon.place(-n_lanes, self._top - _RIBBON_PIXELS * per_pixel, self._top)
        set_range(self.plot.y_range, -n_lanes, self._top)
        return shown

    def _visible(self) -> Visible:
        view = viewport(self.plot)
        return Visible(self._axis, self._axis.rows(view.x, margin=1), _POINTS_PER_PIXEL * view.width)

    def _draw(self) -> None:
        if self._state.host:
            peers = (
                self._state.host.peers if self._state.judgement else None
            )  # found by then, off this thread
            self._ticks = self._lanes.draw(self._lay_out(), self._visible(), peers)
            self._draw_ribbon()
            self._draw_score()

    def _draw_ribbon(self, *events: object) -> None:
        if host := self._state.host:
            regimes, visible = self._state.regimes, self._visible()
            self._ribbon.draw(None if host.members else regimes, visible, self._annotations.notes.names)
            self._stack.draw(host, regimes, visible, (_STACK_GAP, self._top))

    def _draw_score(self) -> None:
        judgement = self._state.judgement
        ticks = self._ticks | self._score.draw(judgement, self._visible())
        self._ticker.ticks, self.plot.yaxis.major_label_overrides = sorted(ticks), ticks
        self._score.mark(self._events(), self._state.event, self._axis, self._marks_y, self._per_pixel())
        self._brush.show(self._axis, judgement and judgement.reference)

    def _per_pixel(self) -> float:
        view = viewport(self.plot)
        return np.ptp(view.x) / view.width

    def _events(self) -> list:
        return self._state.judgement.review.events if self._state.judgement else []

    def _tap(self, tap: Tap) -> None:
        if member := self._stack.host_at(tap.y):
            self._session.host.open(self._session.dataset.holding(member), member)
            return
        reach = _TAP_PIXELS * self._per_pixel()
        rows = self._axis.rows((tap.x - reach, tap.x + reach), margin=1)
        if near := [event for event in self._events() if event.start < rows.stop and rows.start < event.stop]:
            self._state.choose_event(min(near, key=lambda event: event.stop - event.start))
