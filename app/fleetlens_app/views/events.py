"""A host's anomalous events, ranked."""

from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface

MOST_EVENTS = 30


class Events:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface = surface
        self._state = state = session.host
        state.param.watch(self._show, ["host", "judgement", "event"])
        surface.on("event", self._choose)
        surface.on("clear-reference", lambda _: state.judge_against(None))

    def _show(self, *events: object) -> None:
        if host := self._state.host:
            context = {"fleet": host.fleet, "judgement": self._state.judgement}
            self._surface.show("events", chosen=self._state.event, most=MOST_EVENTS, **context)
            self._surface.show("reference", **context)

    def _choose(self, rank: int) -> None:
        events = self._state.judgement.review.events
        self._state.event = events[rank] if rank < len(events) else None
