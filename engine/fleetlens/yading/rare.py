"""The second sample, which finds groups too rare for the first. The paper has no such pass.

A host belongs to a group that the first sample missed if several other hosts are much nearer to it than
the sample is. Hosts like that share an exemplar, so only hosts that are adjacent in exemplar order need to
be compared, and the pass stays linear.
"""

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.yading.neighbours import pairwise
from fleetlens.yading.sampling import size_to_see

_POOL_SHARE = 0.25  # At most this share of the hosts, the worst covered, are compared with each other,
_POOL_SIZE = 8192  # and no more than this many
_LEAST_POOL_SHARE = 0.04  # unless they are under this share.
_BLOCK = 256
# A companion is within one of these fractions of the host's gap to the first sample. The smaller shows a
# tight group inside a loose crowd.
_NEARER = (0.3, 0.8)
_TIGHT = 0.7  # In a tight group, they are within this on average.
_FEWEST_COMPANIONS = 3
_DRAWN_A_GROUP = 14
_MOST_DRAWN = 1000  # Or, in a huge pool, enough for every block to draw its share,
_MOST_DRAWN_EVER = 4000  # up to this.
_SURELY_SEEN = 20  # So many companions survive a split over a few blocks; the accuracy benchmark checks it.


def worst_covered(gaps: np.ndarray) -> np.ndarray:
    """The positions of the widest ``gaps``, without those that tie with a host left out."""
    size = int(min(_POOL_SHARE * len(gaps), max(_POOL_SIZE, _LEAST_POOL_SHARE * len(gaps))))
    return np.flatnonzero(gaps > np.partition(gaps, -size - 1)[-size - 1])


def draw_second_sample(
    frames: np.ndarray, gaps: np.ndarray, stray_kdis: float, lots: np.ndarray
) -> np.ndarray:
    """Positions of a few members of each missed group. The hosts come in exemplar order.

    ``lots`` holds a uniform random number for each.
    """
    companions, company = np.empty((2, len(_NEARER), len(frames)))

    def compare_block(rows: slice) -> None:
        distances = pairwise(frames[rows], frames[rows])
        for ring, nearer in enumerate(_NEARER):
            near = (distances < nearer * gaps[rows]).astype(np.float32)
            companions[ring, rows] = near.sum(axis=0) - 1
            company[ring, rows] = np.einsum("ij,ij->j", distances, near)

    map_chunks(compare_block, len(frames), _BLOCK, "Looking for rare groups")
    company /= np.maximum(companions, 1)
    ranks = salience(companions + 1, gaps, company) * (companions >= _FEWEST_COMPANIONS)
    best = ranks.argmax(axis=0), np.arange(len(frames))
    # Loose company far out is drawn too, or the densest part of a cloud of strays would look like a cluster.
    missed = (ranks[best] > 0) & ((company[best] < _TIGHT * gaps) | (gaps > stray_kdis))
    drawn = np.flatnonzero(missed & (lots * companions[best] < _DRAWN_A_GROUP))
    rank = ranks[best][drawn]
    most = np.clip(len(frames) * _DRAWN_A_GROUP // _BLOCK, _MOST_DRAWN, _MOST_DRAWN_EVER)
    return drawn[np.argsort(-rank, kind="stable")[:most]]


def smallest_group_seen(n_hosts: int, n_sampled: int, members: int) -> int:
    """How many hosts a group that stands apart needs, for ``members`` of them to be sampled."""
    if n_sampled == n_hosts:
        return members
    return min(size_to_see(n_sampled / n_hosts, members), _SURELY_SEEN)


def salience(hosts: np.ndarray, gap: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """How much a group stands out, by being large, far from the rest and tight."""
    return (hosts * gap) ** 0.75 * (1 - radius / gap) ** 3
