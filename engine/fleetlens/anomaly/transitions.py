"""Flagged stretches that are only the host changing regime: slow transitions, and visits of normal length."""

from itertools import product

import numpy as np

from fleetlens.anomaly.limits import gaussian_reach
from fleetlens.anomaly.model import RegimeModel
from fleetlens.anomaly.stretches import flagged_stretches
from fleetlens.anomaly.subspace import fill_gaps
from fleetlens.anomaly.switches import LONGEST_SETTLING

_BLENDS = np.linspace(0, 1, 17)
# The median squared distance of a transition's rows, in multiples of the number of metrics.
_TYPICAL = 1.5


def transitions(
    models: dict[int, RegimeModel],
    values: np.ndarray,
    context: np.ndarray,
    scores: np.ndarray,
    reach: int,
    briefest_visit: float,
) -> np.ndarray:
    """Whether each row, judged in its ``context`` (steps,), owes its flag in ``scores`` to such a change."""
    excused = np.zeros(len(values), bool)
    for start, stop in flagged_stretches(scores).tolist():
        if (length := stop - start) > 2 * LONGEST_SETTLING:
            continue
        rows = values[start:stop][scores[start:stop] > 1]
        others = (model for label, model in models.items() if label not in context[start:stop])
        is_visit = length >= briefest_visit and any(_holds(model, rows) for model in others)
        sides = _sides(context, start, stop, reach + length)
        excused[start:stop] = is_visit or any(_lies_between(models[a], models[b], rows) for a, b in sides)
    return excused


def _holds(model: RegimeModel, rows: np.ndarray) -> bool:
    return bool(model.scores(rows)[:2].max() <= 1)


def _sides(context: np.ndarray, start: int, stop: int, reach: int) -> set[tuple[int, int]]:
    """The regimes before and after a stretch that is within ``reach`` of a switch.

    TICC may give the middle of a transition a regime of its own, so those farther off count too.
    """
    if not np.ptp(context[max(start - reach, 0) : stop + reach]):
        return set()
    distances = np.array([1, reach, LONGEST_SETTLING])
    before, after = (context.take(rows, mode="clip") for rows in (start - distances, stop - 1 + distances))
    return {(a, b) for a, b in product(before.tolist(), after.tolist()) if a != b}


def _lies_between(one: RegimeModel, other: RegimeModel, rows: np.ndarray) -> bool:
    """Whether each of the ``rows`` is ordinary for some blend of the two regimes' means and covariances."""
    first, second = (m.subspace.covariance * np.outer(m.spread, m.spread) for m in (one, other))
    distances = np.full(len(rows), np.inf)
    for share in _BLENDS:
        precision = np.linalg.inv(first + share * (second - first))
        centred = fill_gaps(rows - one.mean - share * (other.mean - one.mean), precision)
        distances = np.minimum(distances, np.vecdot(centred @ precision, centred))
    n = rows.shape[1]
    return bool(np.median(distances) <= _TYPICAL * n and distances.max() <= gaussian_reach(n) * n)
