"""The rows around a change of regime, which may fit neither side."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import HEADROOM
from fleetlens.series.sampling import evenly

# Within this many rows of a switch, a row may belong to either side.
MARGIN = 10
LONGEST_SETTLING = 100
_SWITCHES_SAMPLED = 1_000
# Few normal rows score over this.
_CALM = 0.4


class Settling(NamedTuple):
    """How a host normally changes regime."""

    reach: int  # the rows that it takes, on either side
    turbulence: float  # the threshold for those rows

    def forgive(self, scores: np.ndarray, near: np.ndarray) -> np.ndarray:
        """``scores`` with those of the rows ``near`` a switch put on their own threshold.

        Low scores stay as they are, so that an ordinary row ranks the same there as elsewhere.
        """
        scores = scores.copy()
        scores[near] = np.minimum(scores[near], np.maximum(scores[near] / self.turbulence, _CALM))
        return scores


def learn_settling(scores: np.ndarray, labels: np.ndarray, normal: np.ndarray) -> Settling:
    """From the ``scores`` around the switches between ``normal`` rows. All are (steps,)."""
    switches = np.flatnonzero((labels[1:] != labels[:-1]) & normal[1:] & normal[:-1])
    if not len(switches):
        return Settling(MARGIN, HEADROOM)
    switches, offsets = evenly(switches, _SWITCHES_SAMPLED)[:, None], np.arange(LONGEST_SETTLING)
    sides = scores.take([switches - offsets, switches + 1 + offsets], mode="clip")
    # The upper quartile, as some switches are harder than others and a few may be anomalies.
    calm = np.quantile(sides, 0.75, axis=1, method="lower").max(axis=0) < _CALM
    unsettled = MARGIN // 2 + int(np.append(calm[MARGIN // 2 :], True).argmax())
    peak = np.quantile(sides[:, :, : max(unsettled, MARGIN)].max(axis=(0, 2)), 0.75, method="lower")
    # A host that is far off at one switch can be much farther off at another.
    return Settling(min(HEADROOM * unsettled, LONGEST_SETTLING), max((HEADROOM * float(peak)) ** 2, 1))


def near_switches(labels: np.ndarray, reach: int) -> np.ndarray:
    """Whether each row is within ``reach`` rows of a change of label."""
    near = np.zeros(len(labels), bool)
    switches = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    near.put(switches[:, None] + np.arange(-reach, reach), True, mode="clip")
    return near
