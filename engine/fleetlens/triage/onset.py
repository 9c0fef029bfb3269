"""When a selection of hosts departed from its peers."""

import numpy as np

from fleetlens.summaries.profiles import evenly, percentiles


def departure(values: np.ndarray, rows: np.ndarray, peers: np.ndarray | None = None) -> int | None:
    """The step at which the hosts ``rows`` departed from ``peers`` (by default the rest), if they did."""
    peers = np.setdiff1d(np.arange(len(values)), rows) if peers is None else peers
    if not len(rows) or not len(peers) or values.shape[1] < 8:
        return None
    own, usual = (percentiles(values[evenly(part, 64)], [0.5])[0] for part in (rows, peers))
    gap = np.nan_to_num(own - usual)
    before = np.arange(1, len(gap))
    saved = np.cumsum(gap - gap.mean())[:-1] ** 2 * len(gap) / (before * (len(gap) - before))
    return int(saved.argmax()) + 1 if saved.max() > 0.8 * len(gap) * gap.var() else None
