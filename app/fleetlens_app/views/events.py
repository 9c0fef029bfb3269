"""A host's anomalous events, ranked; for a group, when each member changed."""

from fleetlens.analysis.regimes import rollout
from fleetlens_app.rendering import render
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots


class Events:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots = slots
        self._state = state = session.host
        state.param.watch(self._show, ["host", "fitted", "judgement", "event"])
        slots.on("event", self._choose)
        slots.on("clear-reference", lambda _: state.judge_against(None))

    def _show(self, *events: object) -> None:
        if not (host := self._state.host):
            return
        context = {"host": host, "fleet": host.fleet, "judgement": self._state.judgement}
        self._slots.flag(subject="group" if host.members else "host")
        self._slots.show("reference", **context)
        if not host.members:
            self._slots.show("events", chosen=self._state.event, **context)
        elif fitted := self._state.fitted:
            self._slots.fill("events", render("rollout.html", rollout=rollout(host, fitted), **context))
        else:
            self._slots.fill("events", "")

    def _choose(self, rank: int) -> None:
        if (judgement := self._state.judgement) and rank < len(judgement.review.events):
            self._state.choose_event(judgement.review.events[rank])
