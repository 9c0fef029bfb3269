"""Choosing a stretch of time from lists, as a drag across a plot does."""

import numpy as np

from fleetlens.text.times import moments
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_MOST_CHOICES = 300


class StretchDialog:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        slots.on("list-steps", self._list_steps)
        slots.on("stretch", self._choose)

    def _list_steps(self, _: None) -> None:
        fleet = self._session.dataset.fleet
        last = len(fleet.times) - 1
        steps = [*np.arange(0, last, 1 + last // _MOST_CHOICES).tolist(), last]
        self._slots.show("stretch", choices=list(zip(steps, moments(fleet, steps), strict=True)))
        self._slots.send(dialog="stretch")

    def _choose(self, form: dict[str, list[str]]) -> None:
        first, last = sorted(int(step) for step in form["step"])
        self._slots.send(dialog="")
        if self._session.host.host:
            self._session.host.judge_against(slice(first, last + 1))
        else:
            self._session.fleet.regroup(window=(first, last + 1))
