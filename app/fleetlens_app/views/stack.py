"""A group's regimes: a ribbon for each host, stacked above the timeline's lanes."""

import numpy as np
from bokeh.models import HoverTool
from bokeh.plotting import figure
from scipy.ndimage import distance_transform_edt

from fleetlens.analysis.regimes import Host, Regimes
from fleetlens.export.colours import colour
from fleetlens.text.regimes import regime_name
from fleetlens_app.palette import rgba
from fleetlens_app.shading import Viewport
from fleetlens_app.views.plots import Columns, ImageLayer
from fleetlens_app.views.ribbon import LETTERS, Visible

_ASPECT = 0.25  # the stack's usual height over its width


class Stack:
    """Spans the heights ``y``, with the hosts that changed first on top."""

    def __init__(self, plot: figure) -> None:
        self._image = ImageLayer(plot)
        self._hosts = Columns("stack", "left", "right", "top", "bottom", "host")
        self._letters = Columns("stack-letters", "x", "y", "name")
        plot.text("x", "y", "name", source=self._letters.source, **LETTERS)
        rows = plot.quad("left", "right", "top", "bottom", source=self._hosts.source, alpha=0)
        plot.add_tools(
            HoverTool(
                renderers=[rows],
                tooltips=[("Name", "@host")],
                visible=False,
                attachment="above",
                point_policy="follow_mouse",
            )
        )

    def draw(self, host: Host, regimes: Regimes | None, visible: Visible, y: tuple[float, float]) -> None:
        if not (regimes and regimes.rollout):
            self._image.clear()
            self._hosts.clear()
            self._letters.clear()
            return
        axis, rows, points = visible
        labels = regimes.labels.reshape(len(host.members), -1)
        order = regimes.rollout.order[::-1]
        steps = np.linspace(rows.start, rows.stop, min(points // 2, rows.stop - rows.start), endpoint=False)
        colours = rgba([colour(number) + "ff" for number in regimes.numbers]).view(np.uint32)[:, 0]
        left, right = axis.edges(np.array([rows.start, rows.stop]))
        shown = labels[np.ix_(order, steps.astype(int))]
        picture = colours[shown]
        self._image.show(picture, Viewport((left, right), y, len(steps), len(order)))
        self._name_regimes(shown, regimes, (left, right), y)
        edges = np.linspace(*y, len(order) + 1)
        names = [host.members[member] for member in order]
        self._hosts.set(
            left=[left] * len(order), right=[right] * len(order), bottom=edges[:-1], top=edges[1:], host=names
        )

    def _name_regimes(
        self, shown: np.ndarray, regimes: Regimes, x: tuple[float, float], y: tuple[float, float]
    ) -> None:
        """Put each regime's letter at the point that lies deepest inside it."""
        labels = np.unique(shown)
        cell = _ASPECT / len(shown), 1 / shown.shape[1]
        depths = [distance_transform_edt(np.pad(shown == label, 1), cell)[1:-1, 1:-1] for label in labels]
        ridges = [np.argwhere(depth == depth.max()) for depth in depths]
        rows, columns = np.transpose([ridge[len(ridge) // 2] for ridge in ridges]) + 0.5
        self._letters.set(
            x=x[0] + (x[1] - x[0]) * columns / shown.shape[1],
            y=y[0] + (y[1] - y[0]) * rows / len(shown),
            name=[regime_name(regimes.numbers[label]) for label in labels],
        )

    def host_at(self, y: float) -> str | None:
        data = self._hosts.source.data
        spans = zip(data["host"], data["bottom"], data["top"], strict=True)
        return next((name for name, bottom, top in spans if bottom <= y < top), None)
