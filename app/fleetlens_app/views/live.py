"""The data's age, and refreshing it: now, or at an interval that the browser counts."""

from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_INTERVALS = {0: "Not live", 30: "Every 30 s", 60: "Every minute", 300: "Every 5 min"}


class Live:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        session.param.watch(self._show, ["dataset", "interval"])
        slots.on("refresh", lambda _: session.refresh())
        slots.on("tick", lambda _: session.refresh(quietly=True))
        slots.on("interval", self._choose)

    def _choose(self, seconds: str) -> None:
        self._session.interval = int(seconds) if int(seconds) in _INTERVALS else 0

    def _show(self, *events: object) -> None:
        dataset = self._session.dataset
        newest = dataset.fleet.times[-1].timestamp() if dataset and dataset.source.query else None
        self._slots.show("live", newest=newest, interval=self._session.interval, intervals=_INTERVALS)
