"""The second sample, which finds groups too rare for the first. The paper has no such pass.

A host belongs to a group that the first sample missed if several other hosts are much nearer to it than
the sample is. Hosts like that share an exemplar, so only hosts that are adjacent in exemplar order need to
be compared, and the pass stays linear. Strays have no such companions and stay out.
"""

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.yading.neighbours import pairwise

_POOL_SHARE = 0.25  # At most this share of the hosts, the worst covered, are compared with each other,
_POOL_SIZE = 8192  # and no more than this many
_LEAST_POOL_SHARE = 0.04  # unless they are under this share.
_BLOCK = 256
_NEARER = 0.8  # A companion is within this fraction of the host's gap to the first sample.
_FEWEST_COMPANIONS = 3
_DRAWN_A_GROUP = 16
_MOST_DRAWN = 800


def worst_covered(gaps: np.ndarray) -> np.ndarray:
    """The positions of the widest ``gaps``, without those that tie with a host left out."""
    size = int(min(_POOL_SHARE * len(gaps), max(_POOL_SIZE, _LEAST_POOL_SHARE * len(gaps))))
    return np.flatnonzero(gaps > np.partition(gaps, -size - 1)[-size - 1])


def draw_second_sample(frames: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions of a few members of each missed group. The hosts come in exemplar order."""
    companions, salience = np.empty((2, len(frames)))

    def compare_block(rows: slice) -> None:
        companions[rows], salience[rows] = _company(frames[rows], gaps[rows])

    map_chunks(compare_block, len(frames), _BLOCK, "Looking for rare groups")
    drawn = (companions >= _FEWEST_COMPANIONS) & (rng.random(len(frames)) * companions < _DRAWN_A_GROUP)
    candidates = np.flatnonzero(drawn)
    return candidates[np.argsort(-salience[candidates], kind="stable")[:_MOST_DRAWN]]


def _company(frames: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each host's number of companions, and how much its group would stand out: far, tight and large."""
    distances = pairwise(frames, frames)
    near = (distances < _NEARER * gaps).astype(np.float32)
    companions = near.sum(axis=0) - 1
    company = np.einsum("ij,ij->j", distances, near) / np.maximum(companions, 1)
    return companions, gaps * (1 - company / gaps) ** 2 * companions**0.25
