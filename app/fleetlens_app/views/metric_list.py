"""Finding a metric among a host's many, and pinning it."""

from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_MOST_LISTED = 100


class MetricList:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._state = slots, session.host
        self._words: list[str] | None = None  # None until the list is opened
        self._state.param.watch(self._show, ["settings", "fitted"])
        slots.on("search-metrics", self._search)
        slots.on("pin", self._state.pin)

    def _search(self, text: str) -> None:
        self._words = text.lower().split()
        self._show()

    def _show(self, *events: object) -> None:
        host, fitted, words = self._state.host, self._state.fitted, self._words
        if not host or words is None:
            return
        reasons = fitted.model.set_aside_ if fitted else {}
        found = [metric for metric in host.frame if all(word in metric.lower() for word in words)]
        found.sort(key=reasons.__contains__)
        self._slots.show(
            "metric_list",
            search=" ".join(words),
            metrics=found[:_MOST_LISTED],
            n_found=len(found),
            reasons=reasons,
            pinned=self._state.settings.pinned,
        )
