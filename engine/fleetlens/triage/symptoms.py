"""What the search hands to the ranking."""

from typing import NamedTuple

import numpy as np

from fleetlens.triage.kinds import Kind, Shape
from fleetlens.triage.sizes import Size


class Symptom(NamedTuple):
    """Some hosts that are odd in one metric."""

    kind: Kind
    metric: str
    rows: np.ndarray  # of hosts, ascending
    strength: float  # about 1 if it is just worth listing
    onset: int | None = None
    end: int | None = None  # the step at which it was over, if it is
    last_onset: int | None = None  # if the hosts changed one after another
    shape: Shape = "step"
    size: Size = Size()
    among: np.ndarray | None = None  # the hosts that could have taken part, if not all
    priority: float = 0  # of its metric
    precedence: float = 0  # Of several symptoms on one change, the lowest describes it best.


def overlap(rows: np.ndarray, other: np.ndarray) -> float:
    """The share of ``rows`` that are among ``other``."""
    return float(np.isin(rows, other).mean()) if len(rows) else 0.0
