"""The timeline's top: the ribbon of regimes, and under it the anomaly score with its events."""

from typing import NamedTuple

import numpy as np
from bokeh.plotting import figure

from fleetlens.analysis.regimes import Judgement, Regimes
from fleetlens.export.colours import ALARM, NEUTRAL, colour
from fleetlens.series.pixels import envelope
from fleetlens.series.runs import runs
from fleetlens.text.numbers import number
from fleetlens.text.regimes import regime_title
from fleetlens_app.views.plots import Columns
from fleetlens_app.views.time_axis import TimeAxis

LINE_BOTTOM, LINE_TOP = 0.08, 0.72  # within a lane of height 1, whose name stands above
LETTERS = {"anchor": "center", "text_color": "#10151c", "text_font_size": "12px", "text_font_style": "bold"}
MARK_PIXELS = 20
_LETTER_PIXELS = 10
# Columns, since Bokeh's script fails if a glyph changes in the message that shortens its data.
_HEIGHTS = ("bottom", "base", "letters", "top")


class Visible(NamedTuple):
    """The rows in view, and how many points are worth drawing."""

    axis: TimeAxis
    rows: slice
    points: int


class Ribbon:
    """A band at the top, which washes the lanes below in its colours."""

    def __init__(self, plot: figure) -> None:
        self._data = Columns("ribbon", "left", "right", "middle", "colour", "name", *_HEIGHTS)
        source = self._data.source
        stretches = {
            "left": "left",
            "right": "right",
            "color": "colour",
            "line_color": None,
            "source": source,
        }
        plot.quad(top="base", bottom="bottom", fill_alpha=0.11, **stretches)
        plot.quad(top="top", bottom="base", **stretches)
        plot.text("middle", "letters", "name", source=source, **LETTERS)

    def place(self, bottom: float, base: float, top: float) -> None:
        """Set the heights for the next `draw`."""
        self._heights = dict(zip(_HEIGHTS, (bottom, base, (base + top) / 2, top), strict=True))

    def draw(self, regimes: Regimes | None, visible: Visible, names: dict[str, str]) -> None:
        if not regimes:
            self._data.clear()
            return
        axis, rows, points = visible
        stride = max((rows.stop - rows.start) // points, 1)
        starts, stops, labels = runs(regimes.labels[rows][::stride])
        left, right = axis.edges(rows.start + stride * np.array([starts, stops]))
        numbers = [regimes.numbers[label] for label in labels]
        rooms = (stops - starts) / stops[-1] * points / 2 // _LETTER_PIXELS
        titles = {each.number: regime_title(each.number, names.get(each.key)) for each in regimes.traces}
        self._data.set(
            left=left,
            right=right,
            middle=(left + right) / 2,
            colour=[colour(number) for number in numbers],
            name=[titles[number][: int(room)] for number, room in zip(numbers, rooms, strict=True)],
            **{name: np.full(len(left), y, np.float32) for name, y in self._heights.items()},
        )


class ScoreLane:
    """Spans y = 0 to 1, on a logarithmic scale so that the threshold stays in sight beside a huge score."""

    def __init__(self, plot: figure) -> None:
        self._line = Columns("score", "x", "y")
        self._threshold = Columns("threshold", "y")
        self._events = Columns("events", "left", "right", "middle", "y", "rank", "size")
        self._chosen = Columns("chosen-event", "left", "right")
        plot.vstrip(
            "left", "right", source=self._chosen.source, color=ALARM, fill_alpha=0.07, line_dash=[3, 3]
        )
        plot.hspan("y", source=self._threshold.source, color=NEUTRAL, line_dash=[4, 3])
        plot.line("x", "y", source=self._line.source, color=ALARM)
        marks = {"source": self._events.source, "color": ALARM}
        plot.segment("left", "y", "right", "y", line_width=2, **marks)
        plot.scatter("middle", "y", size="size", **marks)
        font = {"text_color": "white", "text_font_size": "10px", "text_font_style": "bold"}
        plot.text("middle", "y", "rank", source=self._events.source, anchor="center", **font)

    def draw(self, judgement: Judgement | None, visible: Visible) -> dict[float, str]:
        """Draw, and return the lane's axis labels."""
        if not judgement:
            self._line.clear()
            self._threshold.clear()
            return {}
        steps, scores = envelope(judgement.review.scores[visible.rows, None], visible.points)
        highest = max(float(scores.max()), 1.0)
        scale = (LINE_TOP - LINE_BOTTOM) / np.log1p(highest)
        self._line.set(
            x=visible.axis.positions[visible.rows][steps], y=LINE_BOTTOM + scale * np.log1p(scores[:, 0])
        )
        self._threshold.set(y=[LINE_BOTTOM + scale * np.log1p(1)])
        return {LINE_BOTTOM: "0", LINE_TOP: number(highest)}

    def mark(self, events: list, chosen: object, axis: TimeAxis, y: float, x_per_pixel: float) -> None:
        """Number the events at height ``y``. Of marks that overlap, the chosen or the worst shows."""
        left, right = axis.edges(np.array([[event.start, event.stop] for event in events]).reshape(-1, 2).T)
        picked = [event is chosen for event in events]
        self._chosen.set(left=left[picked], right=right[picked])
        middle, sizes = (left + right) / 2, np.zeros(len(events))
        for rank in np.argsort(np.logical_not(picked), kind="stable"):
            if (abs(middle[sizes > 0] - middle[rank]) > 0.8 * MARK_PIXELS * x_per_pixel).all():
                sizes[rank] = MARK_PIXELS - (1 if picked[rank] else 5)
        ranks = [str(rank + 1) if size else "" for rank, size in enumerate(sizes)]
        self._events.set(left=left, right=right, middle=middle, y=[y] * len(events), rank=ranks, size=sizes)
