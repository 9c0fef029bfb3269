"""The list of findings, with the alert's time and the sensitivity that it answers to."""

from fleetlens.times import step_at
from fleetlens_app.state.selection import ByFinding
from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface


class Findings:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface = surface
        self._state = state = session.fleet
        state.param.watch(self._show, "selection")
        state.param.watch(self._show_controls, ["settings", "level"])
        surface.on("finding", state.show_finding)
        surface.on("alert", self._set_alert)
        surface.on("clear-alert", lambda _: state.ask(at=None))
        surface.on("sensitivity", lambda value: state.ask(sensitivity=float(value)))
        surface.on("expect", lambda identity: state.expect(identity, session.user))
        surface.on("unexpect", state.unexpect)

    def _set_alert(self, text: str) -> None:
        self._state.ask(at=step_at(self._state.level.fleet, text) if text.strip() else None)

    def _show(self, *events: object) -> None:
        if selection := self._state.selection:
            rank = selection.pick.rank if isinstance(selection.pick, ByFinding) else None
            examination = selection.level.examination
            self._surface.show("findings", listing=selection.listing, examination=examination, selected=rank)

    def _show_controls(self, *events: object) -> None:
        if level := self._state.level:
            self._surface.show("alert", settings=self._state.settings, fleet=level.fleet)
