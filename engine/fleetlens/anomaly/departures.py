"""The base of every score: the energy of all metrics together, and of each alone, against what is routine.

It needs no regimes and no covariance, so it holds for any number of metrics.
"""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.energy import Energy, Scales, learn_energy
from fleetlens.anomaly.limits import Limit, limit_at, unflagged
from fleetlens.anomaly.stretches import merged_runs

# The threshold of the energy together is at least this, and this many times its median. Gaussian metrics
# stay under that even if they all move as one.
_LEAST_ENERGY, _LEAST_RATIO = 3.0, 11
# Of the excursions in the normal data, so many, or one for each so many rows, are taken as incidents.
_INCIDENTS, _ROWS_AN_INCIDENT = 4, 350
_FEW_CYCLES = 4


class Course(NamedTuple):
    """How far a host's metrics usually depart, from their cycle or from their level."""

    scales: Scales
    together: Limit
    alone: float

    def scores(self, energy: Energy) -> np.ndarray:
        """(steps,), with 1 as the threshold. An ordinary row beside an odd one ranks high, unflagged."""
        together, alone = self.together.scores(energy.together), energy.alone / self.alone
        together = np.where(2 * energy.own > self.together.threshold, together, unflagged(together))
        return np.maximum(together, np.minimum(alone, np.sqrt(alone)))


def learn_course(
    departures: np.ndarray, normal: np.ndarray, least: Course | None = None, n_cycles: float = np.inf
) -> tuple[Course, Energy]:
    """The course of the ``normal`` rows, which is no stricter than ``least``, and all rows' energy."""
    energy = learn_energy(departures, normal, least.scales if least else None)
    together = energy.together[normal]
    floor = max(
        least.together.threshold if least else _LEAST_ENERGY, _LEAST_RATIO * float(np.median(together))
    )
    # A few days say little about how much days differ.
    floor *= 1 + (_FEW_CYCLES / n_cycles) ** 2
    alone = _routine_peak(energy.alone[normal], least.alone if least else 1.0)
    return Course(energy.scales, limit_at(_routine_peak(together, floor), together), alone), energy


def _routine_peak(statistic: np.ndarray, least: float) -> float:
    """The height of all but the highest few excursions over ``least``. A long one counts once."""
    starts = merged_runs(statistic > least)[:, 0]
    n_incidents = max(_INCIDENTS, len(statistic) // _ROWS_AN_INCIDENT)
    if len(starts) <= n_incidents:
        return least
    return float(np.sort(np.maximum.reduceat(statistic, starts))[-1 - n_incidents])
