"""The kdis curve with its density radii, which can be dragged."""

from collections.abc import Iterable

import numpy as np
from bokeh.models import ColumnDataSource, PointDrawTool

from fleetlens.export.colours import ACCENT, NEUTRAL
from fleetlens.series.pixels import value_range
from fleetlens.yading.cut import SAME_RADIUS
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import new_plot, set_range, viewport
from fleetlens_app.views.slots import PageSlots

_CURVE_POINTS = 300
_SNAP_PIXELS = 4


class Radii:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots = slots
        self._state = state = session.fleet
        self.plot = plot = new_plot("radii", y_axis_type="log", min_border_left=48, min_border_right=10)
        plot.xaxis.axis_label = "The sample, loneliest first"
        plot.yaxis.axis_label = "Distance to neighbours"
        self._curve = ColumnDataSource({"x": [], "y": []})
        self._handles = ColumnDataSource({"x": [], "y": []}, name="radius-handles")
        plot.line("x", "y", source=self._curve, color=NEUTRAL, line_width=2)
        plot.hspan("y", source=self._handles, line_color=ACCENT, line_alpha=0.45, line_dash=[3, 3])
        handles = plot.scatter("x", "y", source=self._handles, size=11, color=ACCENT, hit_dilation=1.5)
        drag = PointDrawTool(renderers=[handles], add=False)
        plot.add_tools(drag)
        plot.toolbar.active_drag = drag

        state.param.watch(self._show, ["level", "settings"])
        self._handles.on_change("data", lambda attr, old, new: self._dragged())
        slots.on("radii", lambda radii: state.regroup(radii=radii))
        slots.on("type-radii", self._typed)

    def _show(self, *events: object) -> None:
        level, settings = self._state.level, self._state.settings
        if not level:
            return
        self._slots.show("radii_mode", radii=settings.radii)
        if settings != level.settings:
            return
        kdis, radii = level.model.kdis_, level.model.radii_
        self._slots.show("radii_form", radii=radii)
        # Duplicates lie at distance zero, for which a logarithmic axis has no place.
        distances = np.concatenate([kdis, radii, self._automatic])
        low, high = value_range(np.log(distances[distances > 0]))
        floor = np.exp(low)
        ranks = np.unique(np.linspace(0, len(kdis) - 1, _CURVE_POINTS).astype(int))[: len(kdis)]
        self._curve.data = {"x": ranks, "y": np.maximum(kdis[ranks], floor)}
        self._shown = np.maximum(radii, floor).astype(float)
        self._handles.data = {"x": np.searchsorted(-kdis, -radii).astype(float), "y": self._shown.copy()}
        set_range(self.plot.x_range, 0, max(len(kdis), 1), margin=0.04)
        set_range(self.plot.y_range, floor / 1.5, np.exp(high) * 1.5)

    def _typed(self, form: dict[str, list[str]]) -> None:
        self._slots.send(dialog="")
        self._set_radii(map(float, form["radii"][0].split()))

    def _set_radii(self, radii: Iterable[float]) -> None:
        """Radii that are all the automatic ones are "auto" again."""
        chosen, automatic = sorted(radii), self._automatic
        same = len(chosen) == len(automatic) and np.allclose(chosen, automatic, SAME_RADIUS, 0)
        self._state.regroup(radii="auto" if same else tuple(chosen))

    @property
    def _automatic(self) -> np.ndarray:
        return self._state.level.model.automatic_radii

    def _dragged(self) -> None:
        radii = np.array(self._handles.data["y"], float)
        if len(radii) == len(self._shown) and not np.array_equal(radii, self._shown):
            # No hand puts a dot back on the very pixel.
            view = viewport(self.plot)
            misses = (
                abs(np.log(radii[:, None] / self._automatic)) / np.log(view.y[1] / view.y[0]) * view.height
            )
            snapped = np.where(
                misses.min(axis=1) <= _SNAP_PIXELS, self._automatic[misses.argmin(axis=1)], radii
            )
            self._set_radii(np.where(radii == self._shown, self._state.level.model.radii_, snapped).tolist())
