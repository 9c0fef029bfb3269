"""A dependency graph for each regime, all on one layout."""

from typing import Any, NamedTuple

import numpy as np

from fleetlens.summaries.runs import runs
from fleetlens.wording import regime_name
from fleetlens_app.palette import colour
from fleetlens_app.state.regimes import Graph
from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface

_MOST_EDGES = 24
_MOST_NAMED_NODES = 16
_RADIUS = 58 + 0j
_STRETCH = 1.45  # the circle is drawn as an ellipse, to suit a card


class _Node(NamedTuple):
    name: str
    at: complex
    radius: float
    betweenness: float
    named: bool


class _Edge(NamedTuple):
    path: str
    middle: complex
    edge: Any  # a row of Ticc.graph


class Graphs:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface, self._state, self._notebook = surface, session.host, session.notebook
        session.notebook.param.watch(self._show, "notes")
        self._state.param.watch(self._show, ["regimes", "host", "event"])

    def _show(self, *events: object) -> None:
        regimes, judgement, event = self._state.regimes, self._state.judgement, self._state.event
        cards = []
        if regimes:
            rows = np.bincount(regimes.labels, minlength=len(regimes.graphs))
            stretches = np.bincount(runs(regimes.labels).labels, minlength=len(regimes.graphs))
            for label in np.argsort(regimes.numbers):
                number, graph = regimes.numbers[label], regimes.graphs[label]
                nodes = _nodes(graph)
                lit = bool(event) and number == judgement.regimes.numbers[event.regime]
                cards.append(
                    {
                        "name": regime_name(number),
                        "key": regimes.keys[number],
                        "colour": colour(number),
                        "share": rows[label] / rows.sum(),
                        "stretches": stretches[label],
                        "nodes": nodes.values(),
                        "edges": _edges(graph, nodes),
                        "lit": lit,
                        "broken": [
                            (nodes[a].at, nodes[b].at) for a, b in event.broken if {a, b} <= nodes.keys()
                        ]
                        if lit
                        else [],
                    }
                )
        self._surface.show("graphs", regimes=regimes, cards=cards, names=self._notebook.notes.names)


def _nodes(graph: Graph) -> dict[str, _Node]:
    """The channels around an ellipse, in their own order; the larger, the more paths pass through."""
    count = len(graph.betweenness)
    circle = _RADIUS * np.exp(2j * np.pi * (np.arange(count) / max(count, 1) - 0.25)) * (count > 1)
    places = circle.real * _STRETCH + 1j * circle.imag
    most = graph.betweenness.max() or 1
    named = set(graph.betweenness.nlargest(count if count <= _MOST_NAMED_NODES else 5).index)
    scale = 1 if count <= _MOST_NAMED_NODES else 0.55
    return {
        name: _Node(name, place, scale * (3.5 + 3.5 * value / most), value, name in named)
        for (name, value), place in zip(graph.betweenness.items(), places, strict=True)
    }


def _edges(graph: Graph, nodes: dict[str, _Node]) -> list[_Edge]:
    """The strongest edges, strongest first: straight at lag 0, else a bent arrow or a loop."""
    drawn: dict[tuple[str, str, bool], _Edge] = {}
    for edge in graph.edges.itertuples():
        if len(drawn) == _MOST_EDGES:
            break
        if (key := (edge.source, edge.target, edge.lag > 0)) not in drawn:
            drawn[key] = _Edge(*_curve(nodes[edge.source], nodes[edge.target], edge.lag), edge)
    return list(drawn.values())


def _curve(source: _Node, target: _Node, lag: int) -> tuple[str, complex]:
    start, end = source.at, target.at
    if source is target:
        inwards = -start / abs(start) if start else 1j
        first, second = start + 26 * inwards * (1 + 0.7j), start + 26 * inwards * (1 - 0.7j)
    else:
        bend = 0.14j * (end - start) * (lag > 0)
        first, second = (2 * start + end) / 3 + bend, (start + 2 * end) / 3 + bend
    middle = (start + 3 * first + 3 * second + end) / 8
    if lag:
        end += (second - end) / abs(second - end) * (target.radius + 4)
    a, b, c, d = (f"{point.real:.1f},{point.imag:.1f}" for point in (start, first, second, end))
    return f"M{a}C{b} {c} {d}", middle
