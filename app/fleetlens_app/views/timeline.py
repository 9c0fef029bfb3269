"""One host's metrics, a lane each, under the ribbon of its regimes."""

import numpy as np
from bokeh.models import (
    ColumnDataSource,
    CrosshairTool,
    FixedTicker,
    HoverTool,
    LabelSet,
    WheelZoomTool,
)

from fleetlens.summaries.lines import envelope, value_range
from fleetlens.summaries.runs import runs
from fleetlens_app.palette import NEUTRAL, colour
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import INK, TimeAxis, new_plot, on_viewport_change, set_range, viewport
from fleetlens_app.wording import moments, number, regime_name

_POINTS_PER_PIXEL = 2
_LANE_PIXELS = 56
_LINE_BOTTOM, _LINE_TOP = 0.08, 0.74  # within a lane, whose name stands above
_NAMED_PIXELS = 14


class Timeline:
    """All lanes share one figure, which draws far quicker than several. Lane i spans −i−1 to −i."""

    def __init__(self, session: Session) -> None:
        self._state = session.host
        self.plot = plot = new_plot("timeline", "xpan,xbox_zoom,reset", min_border_left=48)
        plot.grid.visible = False
        plot.yaxis.ticker = self._ticker = FixedTicker()
        self._ribbon = ColumnDataSource(_empty("left", "right", "middle", "colour", "name"), name="ribbon")
        self._lanes = ColumnDataSource(_empty("x", "y"))
        self._names = ColumnDataSource(_empty("y", "text"))
        self._readout = ColumnDataSource(_empty("x"))

        stretches = {
            "left": "left",
            "right": "right",
            "color": "colour",
            "line_color": None,
            "source": self._ribbon,
        }
        self._wash = plot.quad(top=0, bottom=-1, fill_alpha=0.11, **stretches).glyph
        self._band = plot.quad(top=1, bottom=0, **stretches).glyph
        self._letters = plot.text(
            "middle",
            0,
            "name",
            source=self._ribbon,
            anchor="center",
            text_color="#10151c",
            text_font_size="12px",
            text_font_style="bold",
        ).glyph
        plot.line("x", "y", source=self._lanes, line_alpha=0.8).glyph.tags = INK
        plot.add_layout(
            LabelSet(
                x=6,
                x_units="screen",
                y="y",
                text="text",
                source=self._names,
                text_font_size="12px",
                text_font_style="bold",
                y_offset=2,
                tags=INK,
            )
        )
        probe = plot.line("x", 0, source=self._readout, line_alpha=0)
        self._hover = HoverTool(
            renderers=[probe],
            mode="vline",
            attachment="horizontal",
            visible=False,
            limit=1,
            point_policy="follow_mouse",
            line_policy="nearest",
        )
        zoom = WheelZoomTool(dimensions="width")
        plot.add_tools(
            zoom, self._hover, CrosshairTool(dimensions="height", line_color=NEUTRAL, visible=False)
        )
        plot.toolbar.active_scroll = zoom

        self._state.param.watch(self._show_host, "host")
        self._state.param.watch(lambda event: self._draw_ribbon(), "regimes")
        on_viewport_change(plot, self._draw)

    def _show_host(self, *events: object) -> None:
        if not (host := self._state.host):
            return
        self._axis, self._values = TimeAxis(host.fleet), host.frame.to_numpy()
        self._axis.apply(self.plot)
        units = host.fleet.units
        names = [f"{metric} ({units[metric]})" if metric in units else metric for metric in host.frame]
        self._names.data = {"y": _LINE_TOP - 1 - np.arange(len(names)), "text": names}
        self._hover.tooltips = [("At", "@when"), *((name, f"@lane{lane}") for lane, name in enumerate(names))]
        ribbon = min(0.05 * len(names), 0.5)
        self._wash.bottom, self._band.top, self._letters.y = -len(names), ribbon, ribbon / 2
        self.plot.min_height = _LANE_PIXELS * len(names)
        set_range(self.plot.y_range, -len(names), ribbon)
        self._draw()

    def _visible(self) -> tuple[slice, int]:
        """The rows in view, and the pixels that they have."""
        view = viewport(self.plot)
        first, last = np.clip(self._axis.steps(view.x), 0, len(self._values) - 1)
        return slice(int(first), int(np.ceil(last)) + 1), view.width

    def _draw(self) -> None:
        if not (host := self._state.host):
            return
        rows, pixels = self._visible()
        steps, values = envelope(self._values[rows], _POINTS_PER_PIXEL * pixels)
        steps = steps + rows.start
        x, ys = self._axis.positions[steps], []
        ticks: dict[float, str] = {}
        for lane, series in enumerate(values.T):
            low, high = value_range(series)
            bottom, top = _LINE_BOTTOM - 1 - lane, _LINE_TOP - 1 - lane
            ys.append((bottom + (series - low) * ((top - bottom) / (high - low))).astype(np.float32))
            ticks |= {round(bottom, 2): number(low), round(top, 2): number(high)}
        # One line runs through all lanes, broken between them by a NaN.
        broken = np.column_stack([ys, np.full(len(ys), np.nan, np.float32)])
        self._lanes.data = {"x": np.tile(np.append(x, x[-1]), len(ys)), "y": broken.ravel()}
        readings = {f"lane{lane}": series for lane, series in enumerate(values.T)}
        self._readout.data = {"x": x, "when": moments(host.fleet, steps), **readings}
        self._ticker.ticks, self.plot.yaxis.major_label_overrides = list(ticks), ticks
        self._draw_ribbon()

    def _draw_ribbon(self) -> None:
        if not (regimes := self._state.regimes):
            self._ribbon.data = _empty(*self._ribbon.data)
            return
        rows, pixels = self._visible()
        stride = max((rows.stop - rows.start) // (_POINTS_PER_PIXEL * pixels), 1)
        starts, stops, labels = runs(regimes.labels[rows][::stride])
        edges = rows.start + stride * np.array([starts, stops]) - 0.5
        left, right = self._axis.positions[0] + self._axis.step * edges
        numbers = [regimes.numbers[label] for label in labels]
        wide = (stops - starts) / stops[-1] * pixels > _NAMED_PIXELS
        self._ribbon.data = {
            "left": left,
            "right": right,
            "middle": (left + right) / 2,
            "colour": [colour(number) for number in numbers],
            "name": [regime_name(number) if fits else "" for number, fits in zip(numbers, wide, strict=True)],
        }


def _empty(*columns: str) -> dict[str, list]:
    return {column: [] for column in columns}
