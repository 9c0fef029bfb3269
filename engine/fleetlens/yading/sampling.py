"""Step 1: how many series to sample, and what a sample can miss (Ding et al. 2015, section 3.1)."""

import math
from statistics import NormalDist

import numpy as np


def size_to_see(share: float, members: int = 5, confidence: float = 0.95) -> int:
    """The lower bound: a sample this large holds ``members`` of a group that is ``share`` of the fleet."""
    z = NormalDist().inv_cdf(confidence)
    return math.ceil((members + z * (z / 2 + math.sqrt(members + z * z / 4))) / share)


def size_to_keep_shares(tolerance: float, confidence: float = 0.95) -> int:
    """The upper bound: a sample this large keeps every group's share within ``tolerance``."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    return math.ceil(z * z / (4 * tolerance * tolerance))


# Enough to see a group of 0.5%, about the paper's 2,000. Neither bound depends on the size of the fleet.
SAMPLE_SIZE = min(size_to_see(0.005), size_to_keep_shares(0.01))


def draw(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``size`` of ``rows``, at random, in their first order."""
    return rows if len(rows) <= size else rows[np.sort(rng.choice(len(rows), size, replace=False))]
