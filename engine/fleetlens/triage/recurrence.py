"""Whether a change is one that the same hours of an earlier day had too."""

from contextlib import suppress

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.locating import median_course
from fleetlens.series.scale import median, percentiles
from fleetlens.triage.population import Population
from fleetlens.triage.symptoms import Symptom

_EARLIER = {1: "a day", 7: "a week"}
_LATENESS = 30  # minutes by which a job may be early or late
_ALIKE = 0.5  # the share of today's change that the earlier one must reach


def earlier_day(population: Population, symptom: Symptom) -> str | None:
    """Such as "a day", if the hosts then went about as far, for about as long."""
    fleet = population.fleet
    # A release, a leak and what is filling up are news however often they happen.
    ordinary = symptom.kind in ("rose", "fell", "silent", "gap", "apart") and symptom.shape in (
        "step",
        "ramp",
        "level",
    )
    if not (fleet.origin and ordinary and symptom.size.steps_left is None):
        return None
    today = fleet.values(symptom.metric)[symptom.rows]
    for days, name in _EARLIER.items():
        with suppress(ValueError):  # An earlier day that cannot be read excuses nothing.
            if len(then := fleet.origin.earlier(fleet, symptom.metric, symptom.rows, days)) and _recurs(
                population, symptom, today, then
            ):
                return name
    return None


def _recurs(population: Population, symptom: Symptom, today: np.ndarray, then: np.ndarray) -> bool:
    if symptom.kind == "apart":
        usual, own = symptom.size.before or 0, symptom.size.after or 0
        alike = (percentiles(then.T, [0.5])[0] - usual) / (own - usual) > _ALIKE
        return bool(2 * alike.sum() >= len(today))
    clock, onset = population.clock, symptom.onset or 0
    end, slack = symptom.end or clock.n_steps, clock.steps(_LATENESS)
    if symptom.kind in ("silent", "gap"):
        now, earlier = (np.isnan(series).mean(axis=0) for series in (today, then))
    else:
        sign = 1 if symptom.kind == "rose" else -1
        # Of whole workloads, as many pods are taken as changed today: those that moved most at that time.
        usual = percentiles(then[:, : max(onset - slack, SHORTEST)].T, [0.5])[0]
        furthest = percentiles(sign * then[:, max(onset - slack, 0) : end + slack].T, [0.9])[0]
        moved = np.argsort(-(furthest - sign * usual) / np.maximum(np.abs(usual), 1e-30))[: len(today)]
        now, earlier = median_course(sign * today), median_course(sign * then[moved])
    # A ramp is judged at its top, and a change that goes on by its latest part as well.
    during = np.arange((onset + 2 * end) // 3 if symptom.shape == "ramp" else onset, end)
    usual_then = median(earlier[: max(onset - slack, SHORTEST)][-2 * clock.block :])
    size = median(now[during]) - median(now[: max(onset, SHORTEST)][-2 * clock.block :])
    for shift in range(-slack, slack + 1):
        if len(steps := during[(during + shift >= 0) & (during + shift < clock.n_steps)]) >= min(
            len(during), SHORTEST
        ):
            levels = earlier[steps + shift]
            # It must have come as high, too: a leak grows as much each day, but from ever higher.
            alike = (levels - usual_then > _ALIKE * size) & (now[steps] - levels < (1 - _ALIKE) * size)
            if alike.mean() > 2 / 3:
                return True
    return False
