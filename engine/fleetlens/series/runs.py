"""Labels over time, as stretches."""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Row ``starts[i]`` up to, but without, row ``stops[i]`` has ``labels[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray


def runs(labels: np.ndarray) -> Runs:
    """The longest stretches of one label."""
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    return Runs(starts, np.append(starts[1:], len(labels)), labels[starts])
