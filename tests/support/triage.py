"""Scoring explanations and findings against what was planted."""

import numpy as np

from fleetlens.triage.explanations import Explainer


def jaccard(rows, other):
    return len(np.intersect1d(rows, other)) / len(np.union1d(rows, other))


def cause_comes_first(selection):
    """Whether the first row names the planted attributes, or a condition that picks the very same hosts."""
    explainer = Explainer(selection.attributes)
    found = explainer.explain(np.flatnonzero(selection.selected))
    if found.empty:
        return False
    condition = found["condition"][0]
    same = jaccard(np.flatnonzero(explainer.matches(condition)), np.flatnonzero(selection.matching))
    return same == 1 or (set(condition) == set(selection.cause) and same > 0.8)


def comes_first(findings, rows):
    """Whether the top finding and the planted hosts share over half of their union."""
    return bool(findings) and jaccard(findings[0].rows, rows) > 0.5
