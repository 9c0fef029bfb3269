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
    gradual: bool = False
    burst: Burst | None = None


def is_rare(n_rows: int, n_hosts: int) -> bool:
    """Whether so few hosts cannot be a normal group, as two or three in a small fleet cannot."""
    return n_rows <= max(RARE * n_hosts, min(n_hosts // 5, 3), 1)


def joined(leads: list[Lead], n_steps: int) -> list[Lead]:
    """Small sets of hosts that did the same thing at the same time, as one."""
    kept: list[Lead] = []
    for lead in leads:
        for index, other in enumerate(kept):
            if _at_once(lead, other, n_steps):
                rows, peers = np.union1d(other.rows, lead.rows), np.union1d(other.peers, lead.peers)
                kept[index] = other._replace(rows=rows, peers=peers, burst=None)
                break
        else:
            kept.append(lead)
    return kept if len(kept) == len(leads) else joined(kept, n_steps)


def _at_once(first: Lead, second: Lead, n_steps: int) -> bool:
    if (
        first.kind != second.kind
        or first.onset is None
        or second.onset is None
        or (first.burst and second.burst)
    ):
        return False
    if min(first.strength, second.strength) < max(first.strength, second.strength) / 4:
        return False
    slack = max(n_steps / (8 if first.gradual or second.gradual else 100), 2)
    ends = [lead.end or n_steps for lead in (first, second)]
    return abs(first.onset - second.onset) <= slack and abs(ends[0] - ends[1]) <= 4 * slack


def covered(leads: list[Lead], empty: np.ndarray) -> np.ndarray:
    """Whether each host is in one of the leads, or is marked ``empty``."""
    mask = empty.copy()
    for lead in leads:
        mask[lead.rows] = True
    return mask


def overlap(rows: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The shared hosts, as a share of the smaller set and of the larger."""
    shared = len(np.intersect1d(rows, other, assume_unique=True))
    return shared / min(len(rows), len(other)), shared / max(len(rows), len(other))


def others(n_hosts: int, rows: np.ndarray) -> np.ndarray:
    rest = np.ones(n_hosts, bool)
    rest[rows] = False
    return np.flatnonzero(rest)
