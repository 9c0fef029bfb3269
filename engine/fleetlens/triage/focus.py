"""What the user asks about, and how pressing a symptom is for them."""

from typing import NamedTuple

import numpy as np

from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.triage.symptoms import Symptom

_ALERT_DELAY = 15  # minutes that an alert may take to fire
_PRIORITY = 2.0
_GOING_ON, _NEAR_THE_ALERT, _HOSTS = 3.0, 4.0, 0.25  # weights, against the logarithm of a symptom's strength


class Focus(NamedTuple):
    """An alert's step and a stretch, either of which may be missing."""

    clock: Clock
    at: int | None = None  # an alert's
    between: slice | None = None

    def nearness(self, onsets: np.ndarray) -> np.ndarray:
        """1 for an onset just before the alert, falling towards 0 both earlier and later."""
        if self.at is None:
            return np.zeros(np.shape(onsets))
        early = np.maximum(self.at - onsets - 1, 0) / max(self.clock.steps(_ALERT_DELAY), SHORTEST)
        return 1 / (1 + early + np.maximum(onsets - self.at - 1, 0) / SHORTEST)

    def leniency(self) -> np.ndarray:
        """By how much a change that begins at each step may fall short of the thresholds."""
        steps = np.arange(self.clock.n_steps)
        fresh = steps >= self.clock.n_steps - 3 * self.clock.block  # Few changes start here by chance.
        return np.maximum(1 + 0.15 * fresh, 1 + 0.6 * self.nearness(steps))

    def admits(self, onset: int | None, last: int | None) -> bool:
        """Whether something that began from ``onset`` to ``last`` did so within the stretch."""
        if self.between is None or onset is None:
            return True
        return onset < self.between.stop and (onset if last is None else last) >= self.between.start

    def urgency(self, symptom: Symptom, by_hosts: bool = True) -> float:
        """What still goes on comes first. Then strength, the number of hosts and recency count."""
        urgency = np.log(symptom.strength) + _HOSTS * by_hosts * np.log(np.clip(len(symptom.rows), 1, 1000))
        urgency += _PRIORITY * symptom.priority
        if symptom.onset is None:
            return float(urgency / 2)
        now = self.clock.n_steps - 1 if self.at is None else self.at
        lately = now if self.at is None else now - SHORTEST
        going_on = float(symptom.onset <= now + SHORTEST and (symptom.end is None or symptom.end > lately))
        if (
            symptom.end is None and not symptom.size.lasts
        ):  # It had no clear end, but the latest values do not show it.
            going_on /= 2
        recency, nearness = min(symptom.onset / max(now, 1), 1), self.nearness(np.array(symptom.onset))
        return float(urgency + _GOING_ON * going_on + recency + _NEAR_THE_ALERT * nearness)
