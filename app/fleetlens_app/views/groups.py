"""The grouping controls, a card for each group, and the selection's make-up."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fleetlens.analysis.levels import Level
from fleetlens.analysis.selection import ByCondition, ByGroup, ByValue
from fleetlens.series.pixels import value_range
from fleetlens_app.rendering import spark_band, spark_line
from fleetlens_app.shading import MOST_LINES
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_sparks: WeakKeyDictionary[Level, dict[int, tuple[str, str]]] = WeakKeyDictionary()


class Groups:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._annotations = slots, session.annotations
        self._state = state = session.fleet
        state.param.watch(self._show_controls, ["settings", "level"])
        state.param.watch(self._show_selection, "selection")
        session.annotations.param.watch(self._rename, "notes")
        slots.on("drill-explanation", self._drill_explanation)
        slots.on("clear-window", lambda _: state.regroup(window=None))
        slots.on("fleet", state.show_fleet)
        slots.on("metric", lambda metric: state.regroup(metrics=(metric,)))
        slots.on("compare", lambda compare: state.regroup(compare=compare))
        slots.on("detail", lambda detail: state.regroup(detail=int(detail), radii="auto"))
        slots.on("select", lambda number: state.select(ByGroup(number)))
        slots.on("drill", lambda _: state.with_selection(lambda selection: state.drill(selection.pick)))
        slots.on("drill-group", lambda number: state.drill(ByGroup(number)))
        slots.on("drill-value", lambda pair: state.drill(ByValue(*pair)))

    def _drill_explanation(self, rank: int) -> None:
        self._state.drill(ByCondition.of(self._state.selection.explanations["condition"][rank]))

    def _show_controls(self, *events: object) -> None:
        if level := self._state.level:
            self._slots.show(
                "grouping", settings=self._state.settings, fleet=level.fleet, main=self._state.analysis.fleet
            )

    def _rename(self, event: Any) -> None:
        if event.old.names != event.new.names:
            self._show_selection()

    def _show_selection(self, *events: object) -> None:
        if not (selection := self._state.selection):
            return
        level, names = selection.level, self._annotations.notes.names
        if level not in _sparks:
            _sparks[level] = _draw_sparks(level)
        selected = selection.pick.number if isinstance(selection.pick, ByGroup) else None
        self._slots.show("cards", level=level, sparks=_sparks[level], selected=selected, names=names)
        self._slots.show("selection", selection=selection, level=level, most_lines=MOST_LINES, names=names)
        self._slots.show("explanations", selection=selection)
        self._slots.show("makeup", selection=selection)


def _draw_sparks(level: Level) -> dict[int, tuple[str, str]]:
    """Each card's band and line. Levels compare on one scale; shapes each fill their card."""
    shared = value_range(np.array([group.profile for group in level.groups.values()]))
    sparks = {}
    for label, group in level.groups.items():
        low, median, high = group.profile
        scale = shared if level.settings.compare == "level" else value_range(np.array(group.profile))
        sparks[label] = spark_band(low, high, scale), spark_line(median, scale)
    return sparks
