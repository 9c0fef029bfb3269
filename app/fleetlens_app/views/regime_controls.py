"""The host view's settings."""

import math
from typing import Any

from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

# How many powers of ten each slider reaches to either side of its automatic value.
_DECADES = {"switch_penalty": 2.0, "sparsity": 1.5}
_NOTCHES = 40


class RegimeControls:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots = slots
        self._state = state = session.host
        state.param.watch(self._show, ["settings", "regimes", "host"])
        slots.on("drag-penalty", lambda move: state.preview(**self._penalty(*move)))
        slots.on("set-penalty", lambda move: state.refit(**self._penalty(*move)))
        slots.on("regimes", lambda count: state.refit(n_regimes=_count(count)))
        slots.on("window", lambda steps: state.refit(window=_count(steps)))

    def _penalty(self, option: str, notch: str) -> dict[str, Any]:
        if not int(notch) or not self._state.regimes:
            return {option: "auto"}
        value = self._state.regimes.automatic_value(option) * 10 ** (int(notch) / _NOTCHES * _DECADES[option])
        return {option: float(f"{value:.3g}")}

    def _show(self, *events: object) -> None:
        settings, regimes = self._state.settings, self._state.regimes
        sliders = {}
        for option, decades in _DECADES.items():
            value = regimes.value(option, settings) if regimes else math.nan
            centre = regimes.automatic_value(option) if regimes else 0
            notch = round(math.log10(value / centre) / decades * _NOTCHES) if centre else 0
            sliders[option] = {
                "value": value,
                "notch": notch,
                "automatic": getattr(settings, option) == "auto",
            }
        self._slots.show(
            "regime_controls", settings=settings, regimes=regimes, sliders=sliders, notches=_NOTCHES
        )


def _count(text: str) -> int | str:
    return text if text == "auto" else int(text)
