"""A group whose phase drifts is a long thin chain. One gap in the sample breaks it, and this joins it."""

import numpy as np

from fleetlens.yading.groups import ExemplarSet
from fleetlens.yading.survey import Survey

_SHORT = 0.7  # A break is shorter than this share of the longer piece's spread.
_CHANCE_GAP = 50.0  # In spreads a point: a chain is 4 to 6 spreads long, and its widest gap 7 spacings.
_SAME_SPECTRUM = 0.25


def join_chains(survey: Survey, labels: np.ndarray, cores: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Each cluster's new label. ``labels`` places every exemplar, and ``cores`` only clusters' own."""
    pieces = [ExemplarSet(survey, np.flatnonzero(cores == cluster)) for cluster in range(labels.max() + 1)]
    renamed = np.arange(len(pieces))
    left, right, length = (
        column[labels[survey.tree.left] != labels[survey.tree.right]] for column in survey.tree
    )
    gaps = np.maximum.reduce([length, reach[left], reach[right]])
    bridges: dict[tuple[int, int], float] = {}
    for edge in np.argsort(gaps, kind="stable"):
        bridges.setdefault((labels[left[edge]], labels[right[edge]]), gaps[edge])
    joined = True
    while joined:  # A joined chain is longer, and so may reach across a gap that its pieces could not.
        joined = False
        for ends, gap in bridges.items():
            small, large = sorted(renamed[list(ends)], key=lambda cluster: len(pieces[cluster].rows))
            if small != large and _is_break(gap, pieces[small], pieces[large]):
                pieces[large] = pieces[large].joined(pieces[small])
                renamed[renamed == small] = large
                joined = True
    return renamed


def _is_break(gap: float, small: ExemplarSet, large: ExemplarSet) -> bool:
    """Whether a short gap is one that chance leaves, or has the same pattern on both sides."""
    if gap >= _SHORT * max(small.spread, large.spread):
        return False
    spacing = max(small.spread - small.kdis / 2, 0) / len(small.rows)
    if gap - small.kdis < _CHANCE_GAP * spacing:
        return True
    if small.survey.offset is None:
        return False
    apart = np.linalg.norm(small.amplitudes.mean(axis=0) - large.amplitudes.mean(axis=0))
    return bool(apart < _SAME_SPECTRUM * np.linalg.norm(small.centre - large.centre))
