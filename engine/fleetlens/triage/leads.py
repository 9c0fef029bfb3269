"""What each detector hands to the ranking."""

from typing import NamedTuple

import numpy as np

from fleetlens.triage.bursts import Burst

RARE = 0.04


class Lead(NamedTuple):
    """Some hosts that are odd in one metric."""

    kind: str
    rows: np.ndarray
    peers: np.ndarray
    strength: float  # roughly in standard deviations
    onset: int | None = None
    end: int | None = None  # the step at which it was over, if it is
    together: bool = True  # False if each host had its own moment, of which ``onset`` is the first
    burst: Burst | None = None


def is_rare(n_rows: int, n_hosts: int) -> bool:
    """Whether so few hosts cannot be a normal group, as one or two in a small fleet cannot."""
    return n_rows <= max(RARE * n_hosts, 1 if n_hosts < 10 else 2)


def overlap(rows: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The shared hosts, as a share of the smaller set and of the larger."""
    shared = len(np.intersect1d(rows, other, assume_unique=True))
    return shared / min(len(rows), len(other)), shared / max(len(rows), len(other))


def others(n_hosts: int, rows: np.ndarray) -> np.ndarray:
    rest = np.ones(n_hosts, bool)
    rest[rows] = False
    return np.flatnonzero(rest)
