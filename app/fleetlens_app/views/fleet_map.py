"""The map of every host, which zooms and lassos."""

from typing import NamedTuple

import numpy as np
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import ColumnDataSource, HoverTool, LassoSelectTool, WheelZoomTool

from fleetlens.analysis.selection import ByGroup, ByLasso, Selection
from fleetlens.export.colours import NEUTRAL, colour
from fleetlens.series.pixels import value_range
from fleetlens.series.sampling import evenly
from fleetlens.text.numbers import percent
from fleetlens_app.palette import selection_colour
from fleetlens_app.shading import Viewport, shade_points
from fleetlens_app.state.session import Session
from fleetlens_app.views.plots import (
    INK,
    ImageLayer,
    new_plot,
    on_viewport_change,
    set_range,
    users_zoom,
    viewport,
)

_MOST_DOTS = 1000
_MOST_SELECTED_DOTS = 200  # on top of a picture, in which so few would be lost
_CELL_PIXELS = 3
_TAP_PIXELS = 12
_NAME_PIXELS = 15
_MOST_CORNERS = 50
_NO_DOTS: dict[str, list] = {"x": [], "y": [], "colour": [], "host": [], "group": []}


class _Drawing(NamedTuple):
    image: np.ndarray | None
    dots: dict
    names: dict


class FleetMap:
    """Many hosts are shaded into a picture. A few are drawn as dots, which name their host."""

    def __init__(self, session: Session) -> None:
        self._jobs, self._state = session.jobs, session.fleet
        self._session = session
        self._given: Viewport | None = None  # before any zoom of the user's
        self._points: np.ndarray | None = None
        self.plot = plot = new_plot("map", "pan,reset")
        plot.axis.major_label_text_font_size = "0px"
        self._image = ImageLayer(plot)
        self._dots = ColumnDataSource(_NO_DOTS, name="map-dots")
        self._names = ColumnDataSource({"x": [], "y": [], "text": []})
        dots = plot.scatter("x", "y", source=self._dots, size=6, color="colour", line_color=None)
        plot.text(
            "x",
            "y",
            "text",
            source=self._names,
            anchor="bottom_left",
            x_offset=4,
            y_offset=-3,
            text_font_size="11px",
            text_font_style="bold",
        ).glyph.tags = INK
        lasso, zoom = LassoSelectTool(renderers=[dots], continuous=False), WheelZoomTool(zoom_on_axis=False)
        hover = HoverTool(
            renderers=[dots], tooltips=[("Name", "@host"), ("In", "@group")], visible=False, limit=3
        )
        plot.add_tools(lasso, zoom, hover)
        plot.toolbar.update(active_drag=lasso, active_scroll=zoom)

        self._state.param.watch(self._show_level, "level")
        self._state.param.watch(lambda event: self._redraw(), "selection")
        on_viewport_change(plot, self._redraw)
        plot.on_event(SelectionGeometry, self._lasso)
        plot.on_event(Tap, self._tap)

    def _show_level(self, *events: object) -> None:
        if not (level := self._state.level):
            return
        if level.map().points is not self._points:
            self._points, restore_zoom = level.map().points, users_zoom(self.plot, self._given)
            for side, coordinates in zip(
                (self.plot.x_range, self.plot.y_range), level.map().points, strict=True
            ):
                set_range(side, *value_range(coordinates), margin=0.08)
            for axis, name, share in zip(
                self.plot.axis, ("First", "Second"), level.map().shares, strict=True
            ):
                axis.axis_label = f"{name} component ({percent(share)})"
            self._given = viewport(self.plot)
            if self._session.refreshing:
                restore_zoom()

    def _redraw(self) -> None:
        if not (selection := self._state.selection):
            return
        view = viewport(self.plot)

        def show(drawing: _Drawing) -> None:
            self._image.show(drawing.image, view)
            self._dots.data, self._names.data = drawing.dots, drawing.names

        self._jobs.submit("map", lambda: _draw(selection, view), show)

    def _lasso(self, event: SelectionGeometry) -> None:
        if event.final and event.geometry["type"] == "poly":
            self._state.select(ByLasso(_corners(event.geometry["x"]), _corners(event.geometry["y"])))

    def _tap(self, event: Tap) -> None:
        level, view = self._state.level, viewport(self.plot)
        across = (level.map().points[0] - event.x) * (view.width / np.ptp(view.x))
        up = (level.map().points[1] - event.y) * (view.height / np.ptp(view.y))
        pixels = np.abs(across) + np.abs(up)
        if pixels.min() < _TAP_PIXELS:
            self._state.select(ByGroup(level.groups[level.model.labels_[pixels.argmin()]].number))


def _corners(coordinates: list[float]) -> tuple[float, ...]:
    """Few enough, and short enough, to fit in a link."""
    return tuple(float(f"{value:.6g}") for value in coordinates[:: 1 + len(coordinates) // _MOST_CORNERS])


def _group_names(selection: Selection, visible: np.ndarray, view: Viewport) -> dict[str, list]:
    """Each group's number at its middle, where there is room; the selected group's comes first."""
    level = selection.level
    labels = level.model.labels_[visible]
    selected = selection.pick.number if isinstance(selection.pick, ByGroup) else None
    per_pixel = np.array([np.ptp(view.x) / view.width, np.ptp(view.y) / view.height])
    places: dict[str, np.ndarray] = {}
    for group in sorted(level.groups.values(), key=lambda group: group.number != selected):
        if group.label >= 0 and len(members := evenly(visible[labels == group.label], 200)):
            middle = np.median(level.map().points[:, members], axis=1)
            if all((abs(middle - other) / per_pixel).max() > _NAME_PIXELS for other in places.values()):
                places[str(group.number + 1)] = middle
    x, y = np.reshape(list(places.values()), (-1, 2)).T.tolist()
    return {"x": x, "y": y, "text": list(places)}


def _draw(selection: Selection, view: Viewport) -> _Drawing:
    level = selection.level
    labels, (x, y) = level.model.labels_, level.map().points
    visible = np.flatnonzero((x >= view.x[0]) & (x <= view.x[1]) & (y >= view.y[0]) & (y <= view.y[1]))
    names = _group_names(selection, visible, view)
    # Smaller groups lie on top of larger ones, and the selection on top of all, the rest being faded.
    palette = [NEUTRAL, *(colour(group.number) for group in level.groups.values() if group.label >= 0)]
    colours = [*(shade + "90" for shade in palette), selection_colour(selection) + "ff"]
    layers = np.where(selection.mask, len(palette), labels + 1)
    image = None
    if len(visible) > _MOST_DOTS:
        cells = view._replace(width=-(-view.width // _CELL_PIXELS), height=-(-view.height // _CELL_PIXELS))
        image = shade_points(level.map().points, layers, colours, cells)
        selected = visible[selection.mask[visible]]
        visible = selected if len(selected) <= _MOST_SELECTED_DOTS else selected[:0]
    visible = visible[np.argsort(layers[visible], kind="stable")]
    dots = {
        "x": x[visible],
        "y": y[visible],
        "colour": [colours[layer] for layer in layers[visible]],
        "host": level.fleet.ids[level.scope.rows[visible]].tolist(),
        "group": [level.groups[label].name for label in labels[visible]],
    }
    return _Drawing(image, dots, names)
