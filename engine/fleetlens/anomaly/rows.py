"""The scores of single rows, each in its regime and against the others."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.borrowing import borrowing_evidence
from fleetlens.anomaly.model import Likelihoods, RegimeModel
from fleetlens.anomaly.switches import MARGIN, near_switches
from fleetlens.anomaly.tables import reporting
from fleetlens.compute import map_chunks
from fleetlens.series.runs import runs
from fleetlens.series.sampling import evenly

_ROWS_A_TASK = 8_192


class RowScores(NamedTuple):
    """What single rows say. Each is (steps,)."""

    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    elsewhere: np.ndarray  # the log-likelihood ratio of the regime that fits best, against the row's own
    suspicion: np.ndarray  # the same with the row's neighbours heard too: `borrowing_evidence`
    context: np.ndarray  # the regime that each row was judged in


def score_rows(models: dict[int, RegimeModel], values: np.ndarray, labels: np.ndarray) -> RowScores:
    """Judge each row in its regime, or in the closest one if its own has no model.

    Near a switch, a row is judged on whichever side suits it better.
    """
    starts, stops, visited = runs(labels)
    for index in np.flatnonzero(~np.isin(visited, list(models))):
        visited[index] = closest_regime(models, values[starts[index] : stops[index]])
    context = np.repeat(visited, stops - starts)
    scores = np.zeros((5, len(values)), np.float32)
    scores[4] = -np.inf

    def fill(chunk: slice) -> None:
        padded = slice(max(chunk.start - 2 * MARGIN, 0), chunk.stop + 2 * MARGIN)
        best = np.full((3, len(context[padded])), np.inf, np.float32)
        for label in np.flatnonzero(np.bincount(context[padded])).tolist():
            inside = context[padded] == label
            # The outer margin is there only to give the inner one its neighbours.
            rows = np.flatnonzero(inside | near_switches(inside, 2 * MARGIN))
            found = models[label].scores(values[padded].take(rows, axis=0))
            better = (inside | near_switches(inside, MARGIN))[rows]
            better &= found.max(axis=0) < best.max(axis=0)[rows]
            for kept, new in zip(best, found, strict=True):
                kept[rows[better]] = new[better]
        inner = slice(chunk.start - padded.start, chunk.stop - padded.start)
        scores[:3, chunk] = best[:, inner]
        if len(models) > 1:
            scores[3:, chunk] = _against_other_regimes(models, values[padded], context[padded])[:, inner]

    map_chunks(fill, len(values), _ROWS_A_TASK, "Scoring the rows")
    spe, t2, surprise, elsewhere, suspicion = scores
    return RowScores(spe, t2, surprise, elsewhere, suspicion, context)


def _against_other_regimes(
    models: dict[int, RegimeModel], values: np.ndarray, context: np.ndarray
) -> np.ndarray:
    """`RowScores.elsewhere` and `RowScores.suspicion`, (2, rows)."""
    each = np.stack([model.likelihoods(values) for model in models.values()], axis=1)
    fits, inside = Likelihoods(*each * reporting(values)), np.equal.outer(list(models), context)
    at_home = np.array([rows | near_switches(rows, MARGIN) for rows in inside])
    elsewhere = fits.alone.max(axis=0) - np.einsum("kr,kr->r", fits.alone, inside)
    return np.array([elsewhere, borrowing_evidence(fits, at_home)])


def closest_regime(models: dict[int, RegimeModel], values: np.ndarray) -> int:
    """The regime in which most of the rows ``values`` are least odd."""
    sample = evenly(values, 200)
    return min(models, key=lambda label: float(np.median(models[label].scores(sample)[:2].max(axis=0))))
