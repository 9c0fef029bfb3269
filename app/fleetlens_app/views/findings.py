"""The list of findings, with the alert's time and the sensitivity that it answers to."""

from dataclasses import replace

from fleetlens.text.times import step_at
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots


class Findings:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        self._state = state = session.fleet
        state.param.watch(self._show, "selection")
        state.param.watch(self._show_controls, ["settings", "level"])
        slots.on("finding", state.show_finding)
        slots.on("alert", self._set_alert)
        slots.on("clear-alert", lambda _: state.ask(at=None))
        slots.on("sensitivity", lambda value: state.ask(sensitivity=float(value)))
        slots.on("expect", lambda identity: state.expect(identity, session.user))
        slots.on("unexpect", state.unexpect)

    def _set_alert(self, text: str) -> None:
        source = self._session.dataset.source
        try:
            self._state.ask(at=step_at(self._state.level.fleet, text) if text.strip() else None)
        except ValueError:
            if not source.query:
                raise
            self._session.open(
                replace(source, query=replace(source.query, end=None), at=text)
            )  # another range

    def _show(self, *events: object) -> None:
        if selection := self._state.selection:
            self._slots.show(
                "findings", listing=selection.listing, selected=selection.finding, unseen=self._state.unseen
            )

    def _show_controls(self, *events: object) -> None:
        if level := self._state.level:
            self._slots.show("alert", settings=self._state.settings, fleet=level.fleet)
