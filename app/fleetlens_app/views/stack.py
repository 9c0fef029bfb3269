"""A group's regimes: a ribbon for each host, stacked above the timeline's lanes."""

import numpy as np
from bokeh.models import HoverTool
from bokeh.plotting import figure

from fleetlens.summaries.runs import staircase
from fleetlens_app.palette import colour, rgba
from fleetlens_app.shading import Viewport
from fleetlens_app.state.regimes import Host, Regimes
from fleetlens_app.views.plots import Columns, ImageLayer
from fleetlens_app.views.ribbon import Visible


class Stack:
    """Spans y = 0 to ``height``, with the hosts that changed first on top."""

    def __init__(self, plot: figure) -> None:
        self._image = ImageLayer(plot)
        self._hosts = Columns("stack", "left", "right", "top", "bottom", "host")
        rows = plot.quad("left", "right", "top", "bottom", source=self._hosts.source, alpha=0)
        plot.add_tools(
            HoverTool(
                renderers=[rows],
                tooltips=[("Host", "@host")],
                visible=False,
                attachment="above",
                point_policy="follow_mouse",
            )
        )

    def draw(self, host: Host, regimes: Regimes | None, visible: Visible, height: float) -> None:
        if not (regimes and host.members):
            self._image.clear()
            self._hosts.clear()
            return
        axis, rows, points = visible
        labels = regimes.labels.reshape(len(host.members), -1)
        order = staircase(labels)[0][::-1]
        steps = np.linspace(rows.start, rows.stop, min(points // 2, rows.stop - rows.start), endpoint=False)
        colours = rgba([colour(number) + "ff" for number in regimes.numbers]).view(np.uint32)[:, 0]
        left, right = axis.edges(np.array([rows.start, rows.stop]))
        picture = colours[labels[np.ix_(order, steps.astype(int))]]
        self._image.show(picture, Viewport((left, right), (0, height), len(steps), len(order)))
        edges = np.linspace(0, height, len(order) + 1)
        names = [host.members[member] for member in order]
        self._hosts.set(
            left=[left] * len(order), right=[right] * len(order), bottom=edges[:-1], top=edges[1:], host=names
        )

    def host_at(self, y: float) -> str | None:
        data = self._hosts.source.data
        spans = zip(data["host"], data["bottom"], data["top"], strict=True)
        return next((name for name, bottom, top in spans if bottom <= y < top), None)
