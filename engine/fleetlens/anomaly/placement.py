"""Which regime each row is in: the likeliest path through them, less the visits too brief to be normal."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.model import Likelihoods
from fleetlens.series.runs import runs
from fleetlens.ticc.assignment import cheapest_path

_FEWEST_VISITS = 4
_DEVIATIONS = 3.5
_QUARTILE = 0.674  # of a Gaussian, in deviations
_BRIEFER = 4


class Stays(NamedTuple):
    """How many rows a host's visits to a regime last."""

    typical: float
    briefest: float  # that is normal


def learn_stays(labels: np.ndarray) -> Stays:
    """From the normal rows' ``labels``. The briefest visit is a far quantile of a log-normal."""
    starts, stops, _ = runs(labels)
    lengths = stops - starts
    if len(lengths) < _FEWEST_VISITS + 2:
        return Stays(float(np.median(lengths)), lengths[1:-1].min(initial=lengths.max()) / _BRIEFER)
    # The first and last visits are cut short by the ends of the data.
    low, typical = np.quantile(lengths[1:-1], [0.25, 0.5])
    return Stays(typical, typical * min((low / typical) ** (_DEVIATIONS / _QUARTILE), 1 / _BRIEFER))


def place(fits: Likelihoods, stays: Stays) -> np.ndarray:
    """Each row's place among the K regimes whose ``fits`` are (K, steps).

    Rows borrowed from another regime fit it well, so they stand out only in the one that they interrupt.
    """
    n_regimes, steps = fits.alone.shape
    switch_penalty = float(np.log(stays.typical * n_regimes))
    # The first rows of a visit do not follow from those before them.
    costs = -np.fmax(fits.after, fits.alone - np.float32(switch_penalty / 2))
    path, _ = cheapest_path(np.ascontiguousarray(costs.T), switch_penalty, np.array([0, steps]))
    return without_brief_visits(path, stays.briefest)


def without_brief_visits(labels: np.ndarray, briefest: float) -> np.ndarray:
    """``labels`` with each visit of under ``briefest`` rows given to the regime that it interrupts."""
    starts, stops, visited = runs(labels)
    lengths = stops - starts
    while True:
        inner = np.where((lengths[1:-1] < briefest) & (visited[:-2] == visited[2:]), lengths[1:-1], np.inf)
        # Of two brief neighbours, the shorter goes first.
        rank = np.pad(inner, 1, constant_values=np.inf)
        brief = (inner < rank[:-2]) & (inner <= rank[2:])
        if not brief.any():
            return np.repeat(visited, lengths)
        visited[1:-1][brief] = visited[:-2][brief]
        firsts, _, visited = runs(visited)
        lengths = np.add.reduceat(lengths, firsts)


def rows_to_a_switch(labels: np.ndarray) -> np.ndarray:
    """How many rows lie between each row and the nearest change of label."""
    starts, stops, _ = runs(labels)
    lengths, rows = stops - starts, np.arange(len(labels))
    starts[0], stops[-1] = -len(labels), 2 * len(labels)
    return np.minimum(rows - starts.repeat(lengths), stops.repeat(lengths) - 1 - rows)
