"""Under the timeline: the score of each number of regimes, and two regimes side by side."""

from fleetlens.anomaly.comparison import compare_regimes
from fleetlens.text.regimes import regime_name
from fleetlens_app.rendering import render
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots


class RegimeDetails:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._jobs = slots, session.jobs
        self._state = state = session.host
        self._pair: dict[str, int] = {}  # by regime number
        state.param.watch(self._show_scores, ["host", "chosen", "fitted"])
        state.param.watch(lambda event: self._pair.clear(), "host")
        state.param.watch(self._compare, ["host", "fitted"])
        slots.on("compare-regimes", self._choose)

    def _show_scores(self, *events: object) -> None:
        self._slots.show("regime_count", chosen=self._state.chosen, regimes=self._state.regimes)

    def _choose(self, choice: tuple[str, str]) -> None:
        side, number = choice
        self._pair[side] = int(number)
        self._compare()

    def _compare(self, *events: object) -> None:
        host, fitted = self._state.host, self._state.fitted
        if not fitted or len(fitted.numbers) < 2:
            self._jobs.drop("comparison")
            self._slots.show("comparison", comparison=None, fitted=bool(fitted))
            return
        numbers = fitted.numbers
        pair = {
            side: self._pair[side] if self._pair.get(side) in numbers else default
            for side, default in [("first", numbers[0]), ("second", numbers[-1])]
        }
        names = {number: regime_name(number) for number in sorted(numbers)}

        def work() -> str:
            comparison = compare_regimes(host.frame, fitted.model, *map(numbers.index, pair.values()))
            return render(
                "comparison.html", comparison=comparison, pair=pair, names=names, units=host.fleet.units
            )

        self._jobs.submit("comparison", work, lambda html: self._slots.fill("comparison", html))
