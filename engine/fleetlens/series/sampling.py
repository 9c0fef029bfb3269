"""A sample that stands for all of some rows."""

import numpy as np


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """Up to ``most`` of ``rows``, in order. Always the same ones.

    One is drawn from each stretch: a fixed stride would lock on to a cycle, or to hosts numbered by rack.
    """
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // max(most, 1)
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
