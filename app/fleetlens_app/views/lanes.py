"""The timeline's metrics, a lane each. Lane i spans y = −i−1 to −i."""

import numpy as np
import pandas as pd
from bokeh.models import HoverTool, LabelSet
from bokeh.plotting import figure

from fleetlens.analysis.peers import Peers
from fleetlens.analysis.regimes import Host
from fleetlens.export.colours import NEUTRAL
from fleetlens.series.pixels import envelope, value_range
from fleetlens.series.scale import percentiles
from fleetlens.text.numbers import number
from fleetlens.text.times import moments
from fleetlens_app.views.plots import INK, Columns
from fleetlens_app.views.ribbon import LINE_BOTTOM, LINE_TOP, Visible


class Lanes:
    def __init__(self, plot: figure) -> None:
        self._lines, self._names = Columns("lanes", "x", "y"), Columns("lane-names", "y", "text")
        self._readout = Columns("readout", "x")
        self._band = Columns("peer-band", "x", "y")
        plot.patch("x", "y", source=self._band.source, color=NEUTRAL, fill_alpha=0.35, line_color=None)
        plot.line("x", "y", source=self._lines.source, line_alpha=0.8).glyph.tags = INK
        font = {"text_font_size": "11.5px", "text_font_style": "bold", "tags": INK}
        plot.add_layout(
            LabelSet(x=6, x_units="screen", y="y", text="text", source=self._names.source, **font)
        )
        probe = plot.line("x", 0, source=self._readout.source, line_alpha=0)
        self._hover = HoverTool(
            renderers=[probe], mode="vline", visible=False, limit=1, point_policy="follow_mouse"
        )
        plot.add_tools(self._hover)

    def open(self, host: Host) -> None:
        self._host, self._table = host, host.frame
        if host.members:
            medians = percentiles(host.frame.to_numpy().reshape(len(host.members), -1), [0.5])
            self._table = pd.DataFrame(medians.reshape(-1, host.frame.shape[1]), columns=host.frame.columns)

    def draw(self, metrics: list[str], visible: Visible, peers: Peers | None) -> dict[float, str]:
        """Draw these metrics over the band of any ``peers``, and return the lanes' axis labels."""
        axis, rows, points = visible
        steps, values = envelope(self._table.iloc[rows][metrics].to_numpy(), points)
        steps = steps + rows.start
        x, ys, bands = axis.positions[steps], [], []
        ticks: dict[float, str] = {}
        for lane, series in enumerate(values.T):
            low, high = value_range(series)
            band = _band(peers, metrics[lane], visible) if peers and peers.count else np.zeros((2, 0))
            # The band may widen the lane a little, but the host's own course must stay readable.
            near = np.clip(band, low - (high - low) / 2, high + (high - low) / 2)
            low, high = value_range(np.append(near, [low, high]))
            bottom, top = LINE_BOTTOM - 1 - lane, LINE_TOP - 1 - lane
            scale = (top - bottom) / (high - low)
            ys.append((bottom + (series - low) * scale).astype(np.float32))
            bands += [bottom + (np.r_[near[0], near[1, ::-1], np.nan] - low) * scale]
            ticks |= {round(bottom, 2): number(low), round(top, 2): number(high)}
        # One line runs through all lanes, broken between them by a NaN.
        broken = np.column_stack([ys, np.full(len(ys), np.nan, np.float32)])
        self._lines.set(x=np.tile(np.append(x, x[-1]), len(ys)), y=broken.ravel())
        around = axis.positions[_band_steps(visible)] if band.size else np.zeros(0)
        outline = np.tile(np.r_[around, around[::-1], np.nan], len(ys))
        self._band.set(x=outline, y=np.concatenate(bands, dtype=np.float32))
        readings = {f"lane{lane}": series for lane, series in enumerate(values.T)}
        self._readout.set(x=x, when=moments(self._host.fleet, steps), **readings)
        self._name(metrics)
        return ticks

    def _name(self, metrics: list[str]) -> None:
        names = [self._host.fleet.metric(metric).label for metric in metrics]
        self._hover.tooltips = [("At", "@when"), *((name, f"@lane{lane}") for lane, name in enumerate(names))]
        texts = (
            ["", *(f"{name}, median" for name in names)] if self._host.members else ["anomaly score", *names]
        )
        self._names.set(y=(LINE_TOP + 0.02 - np.arange(len(texts))).tolist(), text=texts)


def _band_steps(visible: Visible) -> np.ndarray:
    return np.unique(np.linspace(visible.rows.start, visible.rows.stop - 1, visible.points // 4).astype(int))


def _band(peers: Peers, metric: str, visible: Visible) -> np.ndarray:
    """The lower and the upper edge from each of `_band_steps` to the next, with no gaps, (2, steps)."""
    low, _, high = (edge[: visible.rows.stop] for edge in peers.band(metric))
    steps = _band_steps(visible)
    edges = np.array([np.fmin.reduceat(low, steps), np.fmax.reduceat(high, steps)])
    return np.where(np.isnan(edges), np.fmin.reduce(edges, axis=None), edges)
