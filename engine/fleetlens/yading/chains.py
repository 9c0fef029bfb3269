"""Mending chains. A group whose phase drifts is a long thin chain, which one gap in the sample breaks."""

import numpy as np

from fleetlens.yading.groups import Group
from fleetlens.yading.survey import Survey

_SHORT = 0.7  # A break is shorter than this share of the longer piece's spread.
_CHANCE_GAP = 50.0  # In spreads a point: a chain is 4 to 6 spreads long, and its widest gap 7 spacings.
_SAME_SPECTRUM = 0.25


def mend_chains(survey: Survey, labels: np.ndarray, cores: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Each island's new label. ``labels`` places every exemplar, and ``cores`` only islands' own."""
    pieces = [Group(survey, np.flatnonzero(cores == island)) for island in range(labels.max() + 1)]
    renamed = np.arange(len(pieces))
    left, right, length = (
        column[labels[survey.tree.left] != labels[survey.tree.right]] for column in survey.tree
    )
    gaps = np.maximum.reduce([length, reach[left], reach[right]])
    bridges: dict[tuple[int, int], float] = {}
    for edge in np.argsort(gaps, kind="stable"):
        bridges.setdefault((labels[left[edge]], labels[right[edge]]), gaps[edge])
    mended = True
    while mended:  # A mended chain is longer, and so may reach across a gap that its pieces could not.
        mended = False
        for ends, gap in bridges.items():
            small, large = sorted(renamed[list(ends)], key=lambda island: len(pieces[island].rows))
            if small != large and _is_break(gap, pieces[small], pieces[large]):
                pieces[large] = pieces[large].joined(pieces[small])
                renamed[renamed == small] = large
                mended = True
    return renamed


def _is_break(gap: float, small: Group, large: Group) -> bool:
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
