"""The grouping controls, a card for each group, and the selection's make-up."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fleetlens.summaries.lines import value_range
from fleetlens_app.rendering import spark_band, spark_line
from fleetlens_app.shading import MOST_LINES
from fleetlens_app.state.level import Level
from fleetlens_app.state.selection import ByExplanation, ByGroup, ByValue
from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface

_sparks: WeakKeyDictionary[Level, dict[int, tuple[str, str]]] = WeakKeyDictionary()


class Groups:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface, self._notebook = surface, session.notebook
        self._state = state = session.fleet
        state.param.watch(self._show_controls, ["settings", "level"])
        state.param.watch(self._show_selection, "selection")
        session.notebook.param.watch(self._rename, "notes")
        surface.on("drill-explanation", lambda rank: state.drill(ByExplanation(state.selection.pick, rank)))
        surface.on("clear-window", lambda _: state.regroup(window=None))
        surface.on("metric", lambda metric: state.regroup(metric=metric))
        surface.on("compare", lambda compare: state.regroup(compare=compare))
        surface.on("detail", lambda detail: state.regroup(detail=int(detail), radii="auto"))
        surface.on("select", lambda label: state.select(ByGroup(label)))
        surface.on("drill", lambda _: state.with_selection(lambda selection: state.drill(selection.pick)))
        surface.on("drill-group", lambda label: state.drill(ByGroup(label)))
        surface.on("drill-value", lambda pair: state.drill(ByValue(*pair)))

    def _show_controls(self, *events: object) -> None:
        if level := self._state.level:
            self._surface.show("grouping", settings=self._state.settings, fleet=level.fleet)

    def _rename(self, event: Any) -> None:
        if event.old.names != event.new.names:
            self._show_selection()

    def _show_selection(self, *events: object) -> None:
        if not (selection := self._state.selection):
            return
        level, names = selection.level, self._notebook.notes.names
        if level not in _sparks:
            _sparks[level] = _draw_sparks(level)
        selected = selection.pick.label if isinstance(selection.pick, ByGroup) else None
        self._surface.show("cards", level=level, sparks=_sparks[level], selected=selected, names=names)
        self._surface.show("selection", selection=selection, level=level, most_lines=MOST_LINES, names=names)
        self._surface.show("explanations", selection=selection)
        self._surface.show("makeup", selection=selection)


def _draw_sparks(level: Level) -> dict[int, tuple[str, str]]:
    """Each card's band and line. Levels compare on one scale; shapes each fill their card."""
    shared = value_range(np.array([group.profile for group in level.groups.values()]))
    sparks = {}
    for label, group in level.groups.items():
        low, median, high = group.profile
        scale = shared if level.settings.compare == "level" else value_range(np.array(group.profile))
        sparks[label] = spark_band(low, high, scale), spark_line(median, scale)
    return sparks
