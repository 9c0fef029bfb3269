"""The three pictures of subspace detection. They are drawn only when asked for: HoloViews is slow to load."""

import numpy as np
import panel as pn
from bokeh.layouts import row
from bokeh.models import Row

from fleetlens.analysis.regimes import Judgement
from fleetlens.export.colours import ACCENT, ALARM, NEUTRAL, colour
from fleetlens.series.sampling import evenly
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import style_plot
from fleetlens_app.views.slots import PageSlots

_MOST_POINTS = 2000
_FLOOR = 1e-3
_SPE, _T2 = "Broken relations (SPE ÷ limit)", "Extreme values (T² ÷ limit)"


class Diagnostics:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._jobs, self._state = slots, session.jobs, session.host
        self.pane = pn.pane.Bokeh(sizing_mode="stretch_both", margin=0)
        self._state.param.watch(self._draw, "judgement")
        self._state.param.watch(lambda event: self._switch("regimes"), "host")
        slots.on("tab", self._switch)
        self._switch("regimes")

    def _switch(self, tab: str) -> None:
        self._tab = tab
        self._slots.flag(tab=tab)
        self._slots.show("tabs", tab=tab)
        self._draw()

    def _draw(self, *events: object) -> None:
        if self._tab == "diagnostics" and (judgement := self._state.judgement):
            self._jobs.submit(
                "diagnostics", lambda: _plots(judgement), lambda new: self.pane.param.update(object=new)
            )
        else:
            self._jobs.drop("diagnostics")
            self.pane.object = None


def _plots(judgement: Judgement) -> Row:
    import holoviews as hv
    import holoviews.plotting.bokeh  # registers the backend

    review, regimes = judgement.review, judgement.regimes
    spe, t2 = np.maximum(review.spe, _FLOOR), np.maximum(review.t2, _FLOOR)
    limit = {"color": NEUTRAL, "line_dash": "dashed", "line_width": 1.5, "backend": "bokeh"}

    counts, edges = np.histogram(spe, np.geomspace(min(spe.min(), 0.5), max(spe.max(), 2), 40))
    bars = hv.Histogram((edges, counts), kdims=_SPE, vdims="Steps").opts(
        color=ACCENT, line_color=None, logx=True, backend="bokeh"
    )

    flagged = np.maximum(spe, t2) > 1
    clouds = [
        hv.Points((t2[rows], spe[rows]), [_T2, "SPE ÷ limit"]).opts(
            color=shade, alpha=0.5, size=3, logx=True, logy=True, backend="bokeh"
        )
        for chosen, shade in [(~flagged, ACCENT), (flagged, ALARM)]
        if len(rows := evenly(np.flatnonzero(chosen), _MOST_POINTS))
    ]

    spectra = []
    for label, (shares, kept) in review.spectra.items():
        look = {"color": colour(regimes.numbers[label]), "backend": "bokeh"}
        curve = hv.Curve(100 * np.append(0, shares), "Components (dot: kept)", "Variance (%)")
        spectra += [curve.opts(**look), hv.Scatter(curve.iloc[kept : kept + 1]).opts(size=7, **look)]

    pictures = [
        bars * hv.VLine(1).opts(**limit),
        hv.Overlay([*clouds, hv.VLine(1).opts(**limit), hv.HLine(1).opts(**limit)]),
        *([hv.Overlay(spectra)] if spectra else []),
    ]
    plots = [
        hv.render(picture.opts(responsive=True, toolbar=None, backend="bokeh"), "bokeh")
        for picture in pictures
    ]
    for plot in plots:
        style_plot(plot)
    return row(plots, sizing_mode="stretch_both")
