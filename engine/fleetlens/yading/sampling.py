"""Step 1: how many series to sample, and what a sample can miss (Ding et al. 2015, section 3.1)."""

import math
from statistics import NormalDist

import numpy as np

SAMPLE_SIZE = 2000


def size_to_see(share: float, members: int = 5, confidence: float = 0.95) -> int:
    """The lower bound: a sample this large holds ``members`` of a group that is ``share`` of the fleet."""
    z = NormalDist().inv_cdf(confidence)
    return math.ceil((members + z * (z / 2 + math.sqrt(members + z * z / 4))) / share)


def size_to_keep_shares(tolerance: float, confidence: float = 0.95) -> int:
    """The upper bound: a sample this large keeps every group's share within ``tolerance``."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    return math.ceil(z * z / (4 * tolerance * tolerance))


def draw(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``size`` of ``rows``, at random, in their first order."""
    return rows if len(rows) <= size else rows[np.sort(rng.choice(len(rows), size, replace=False))]


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The least of the sampled ``values`` at or below which lies ``share`` of the hosts they stand for."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, share * running[-1] * (1 - 1e-9))]])
