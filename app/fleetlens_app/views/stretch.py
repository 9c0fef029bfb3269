"""Choosing a stretch of time from lists, as a drag across a plot does."""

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
        in_force = self._in_force() or (0, last)
        steps = sorted({*range(0, last, 1 + last // _MOST_CHOICES), last, *in_force})
        self._slots.show(
            "stretch", choices=list(zip(steps, moments(fleet, steps), strict=True)), in_force=in_force
        )
        self._slots.send(dialog="stretch")

    def _in_force(self) -> tuple[int, int] | None:
        """The first and the last step."""
        if self._session.host.host:
            rows = (judgement := self._session.host.judgement) and judgement.reference
            return (rows.start, rows.stop - 1) if rows else None
        window = self._session.fleet.settings.window
        return (window[0], window[1] - 1) if window else None

    def _choose(self, form: dict[str, list[str]]) -> None:
        first, last = sorted(int(step) for step in form["step"])
        if first == last:
            raise ValueError("That stretch is empty: choose two different times.")
        self._slots.send(dialog="")
        if self._session.host.host:
            self._session.host.judge_against(slice(first, last + 1))
        else:
            is_whole = last + 1 - first == len(self._session.dataset.fleet.times)
            self._session.fleet.regroup(window=None if is_whole else (first, last + 1))
