"""The grouping controls, a card for each group, and the selection's make-up."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fleetlens.analysis.levels import Level
from fleetlens.analysis.selection import ByCondition, ByGroup, ByValue, Everyone, Selection
from fleetlens.series.pixels import readable_range, value_range
from fleetlens_app.rendering import spark_band, spark_line
from fleetlens_app.shading import MOST_LINES
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_sparks: WeakKeyDictionary[Level, dict[int, tuple[str, str, bool]]] = WeakKeyDictionary()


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
        slots.on(
            "metric",
            lambda metric: state.regroup(metrics=(metric,) if metric else tuple(state.level.fleet.metrics)),
        )
        slots.on("also-metric", self._toggle_metric)
        slots.on("select-all", lambda _: state.select(Everyone()))
        slots.on("compare", lambda compare: state.regroup(compare=compare))
        slots.on("detail", lambda detail: state.regroup(detail=int(detail)))
        slots.on("select", lambda number: state.select(ByGroup(number)))
        slots.on("drill", lambda _: state.with_selection(self._drill))
        slots.on("drill-group", lambda number: state.drill(ByGroup(number)))
        slots.on("drill-value", lambda pair: state.drill(ByValue(*pair)))

    def _toggle_metric(self, metric: str) -> None:
        metrics = self._state.settings.metrics
        changed = [each for each in metrics if each != metric] if metric in metrics else [*metrics, metric]
        self._state.regroup(metrics=tuple(changed) or metrics)

    def _drill(self, selection: Selection) -> None:
        if not selection.mask.all():
            self._state.drill(selection.pick)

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


def _draw_sparks(level: Level) -> dict[int, tuple[str, str, bool]]:
    """Each card's band and line, and whether it is off the scale that levels share. Shapes have no such."""
    ranges = np.array([value_range(np.array(group.profile)) for group in level.groups.values()])
    sizes = np.array([group.trace.size for group in level.groups.values()])
    shared = readable_range(ranges.repeat(-(-100 * sizes // sizes.sum()), axis=0))
    sparks = {}
    for (label, group), own in zip(level.groups.items(), ranges.tolist(), strict=True):
        low, median, high = group.profile
        is_off = level.settings.compare == "level" and not shared[0] <= own[0] <= own[1] <= shared[1]
        scale = shared if level.settings.compare == "level" and not is_off else (own[0], own[1])
        sparks[label] = spark_band(low, high, scale), spark_line(median, scale), is_off
    return sparks
