"""A dependency graph for each regime, all on one layout."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fleetlens.analysis.regimes import Graph
from fleetlens.export.colours import colour
from fleetlens.series.runs import runs
from fleetlens.text.labels import distinct_labels
from fleetlens.text.regimes import regime_name
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_MOST_EDGES = 24
_MOST_NODES = 14
_LONGEST_LABEL = 16
_RADIUS = 58 + 0j
_STRETCH = 1.45  # the circle is drawn as an ellipse, to suit a card


class _Node(NamedTuple):
    name: str
    label: str
    at: complex
    radius: float
    betweenness: float


class _Edge(NamedTuple):
    path: str
    middle: complex
    edge: Any  # a row of Ticc.graph


class Graphs:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._state, self._annotations = slots, session.host, session.annotations
        session.annotations.param.watch(self._show, "notes")
        self._state.param.watch(self._show, ["regimes", "host", "event"])

    def _show(self, *events: object) -> None:
        regimes, judgement, event = self._state.regimes, self._state.judgement, self._state.event
        cards, channels = [], []
        if regimes:
            channels = _channels(self._state.fitted.graphs, event.broken if event else [])
            labels = distinct_labels(channels, _LONGEST_LABEL)
            rows = np.bincount(regimes.labels, minlength=len(regimes.graphs))
            stretches = np.bincount(runs(regimes.labels).labels, minlength=len(regimes.graphs))
            for label in np.argsort(regimes.numbers):
                number, graph = regimes.numbers[label], regimes.graphs[label]
                nodes = _nodes(graph, labels)
                lit = bool(event) and number == judgement.regimes.numbers[event.regime]
                cards.append(
                    {
                        "name": regime_name(number),
                        "key": regimes.traces[label].key,
                        "colour": colour(number),
                        "share": rows[label] / rows.sum(),
                        "stretches": stretches[label],
                        "nodes": nodes.values(),
                        "edges": _edges(graph, nodes),
                        "strongest": _joining_first(_among(graph.edges, channels)).head(2),
                        "lit": lit,
                        "broken": [
                            (nodes[a].at, nodes[b].at) for a, b in event.broken if {a, b} <= nodes.keys()
                        ]
                        if lit
                        else [],
                    }
                )
        names = self._annotations.notes.names
        self._slots.show("graphs", regimes=regimes, cards=cards, n_drawn=len(channels), names=names)


def _among(edges: pd.DataFrame, channels: list[str]) -> pd.DataFrame:
    return edges[edges[["source", "target"]].isin(channels).all(axis=1)]


def _joining_first(edges: pd.DataFrame) -> pd.DataFrame:
    """That a metric follows itself says least."""
    return edges.iloc[np.argsort(edges["source"] == edges["target"], kind="stable")]


def _channels(graphs: list[Graph], broken: Sequence[tuple[str, str]]) -> list[str]:
    """The channels to draw, in their own order. Of too many, those on broken and then on strong edges."""
    channels = list(graphs[0].betweenness.index)
    if len(channels) <= _MOST_NODES:
        return channels
    edges = pd.concat([graph.edges for graph in graphs]).sort_values("strength", key=abs, ascending=False)
    edges = pd.concat([*(_joining_first(graph.edges).head(1) for graph in graphs), edges])
    ends = chain(*broken, *_joining_first(edges)[["source", "target"]].to_numpy(), channels)
    wanted = [channel for channel in dict.fromkeys(ends) if channel in channels][:_MOST_NODES]
    return [channel for channel in channels if channel in wanted]


def _nodes(graph: Graph, labels: dict[str, str]) -> dict[str, _Node]:
    """The channels around an ellipse; the larger, the more paths pass through."""
    count, betweenness = len(labels), graph.betweenness[list(labels)]
    circle = _RADIUS * np.exp(2j * np.pi * (np.arange(count) / max(count, 1) - 0.25)) * (count > 1)
    places = circle.real * _STRETCH + 1j * circle.imag
    most = betweenness.max() or 1
    return {
        name: _Node(name, labels[name], place, 3.5 + 3.5 * value / most, value)
        for (name, value), place in zip(betweenness.items(), places, strict=True)
    }


def _edges(graph: Graph, nodes: dict[str, _Node]) -> list[_Edge]:
    """The strongest edges, strongest first: straight at lag 0, else a bent arrow or a loop."""
    drawn: dict[tuple[str, str, bool], _Edge] = {}
    for edge in _among(graph.edges, list(nodes)).itertuples():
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
