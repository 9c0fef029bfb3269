"""A host's normal behaviour, one model a regime, and the scores of rows against it."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import HEADROOM, habitual
from fleetlens.anomaly.model import RegimeModel, learn_regime
from fleetlens.anomaly.persistence import HIGH_SHARE, LEAST_EVIDENCE, evidence
from fleetlens.anomaly.rhythm import Rhythm, learn_rhythm
from fleetlens.anomaly.switches import MARGIN, Settling, learn_settling, near_switches
from fleetlens.anomaly.tables import reporting, thinned
from fleetlens.compute import map_chunks, map_threads
from fleetlens.summaries.runs import runs

_ROWS_A_TASK = 8_192
_FEWEST_ROWS = 20
_FEWEST_SETTLED = 0.7
# New rows fit a model a little worse than those that it was learned from.
_OPTIMISM = 1.1
# A regime gives its own rows a log-likelihood ratio of h against itself at a rate under exp(−h).
_LEAST_RATIO = 11.0
# Evidence stops growing at this many times its threshold, so that it soon fades after an incident.
_MOST_EVIDENCE = 3


class Baseline(NamedTuple):
    models: dict[int, RegimeModel]
    rhythm: Rhythm | None
    settling: Settling
    high: float  # the surprise that a tenth of the normal rows exceed
    enough: float  # the threshold of the `evidence` from such rows
    borrowed: tuple[float, float]  # the same two for `RowScores.elsewhere`


class RowScores(NamedTuple):
    """What single rows say. Each is (steps,)."""

    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    elsewhere: np.ndarray  # the log-likelihood ratio of the regime that fits best, against the row's own
    context: np.ndarray  # the regime that each row was judged in


class Verdict(NamedTuple):
    """The scores of a series. Each is (steps,), with 1 as its threshold."""

    scores: np.ndarray
    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    off_cycle: np.ndarray
    context: np.ndarray
    departures: np.ndarray | None  # from the cycle, (frames, cyclic metrics)


def learn_models(
    values: np.ndarray, labels: np.ndarray, normal: np.ndarray, n_components: int | float
) -> dict[int, RegimeModel]:
    """A model of each regime that has enough ``normal`` (steps,) rows, or else one of them all."""
    normal = normal & reporting(values)
    unsettled = near_switches(labels, MARGIN // 2)
    members = {}
    for label in np.flatnonzero(np.bincount(labels[normal])).tolist():
        rows = np.flatnonzero(normal & (labels == label))
        settled = rows[~unsettled[rows]]
        if len(rows) >= max(_FEWEST_ROWS, 2 * values.shape[1]):
            members[label] = settled if len(settled) >= _FEWEST_SETTLED * len(rows) else rows
    if not members:
        rows = np.flatnonzero(normal) if normal.any() else np.arange(len(values))
        members = {int(np.bincount(labels[rows]).argmax()): rows}
    models = map_threads(
        lambda rows: learn_regime(values, rows, n_components),
        list(members.values()),
        "Learning what is normal",
    )
    return dict(zip(members, models, strict=True))


def calibrate(
    models: dict[int, RegimeModel], values: np.ndarray, labels: np.ndarray, rows: RowScores, *, trusted: bool
) -> Baseline:
    """Complete ``models`` with what only a whole series shows: its cycle, its switches and its runs.

    Rows that fit another regime better are normal if they recur in ``trusted`` data or if regimes overlap.
    """
    known = np.isin(labels, list(models)) & reporting(values)
    settling = learn_settling(np.max(rows[:3], axis=0), labels, known)
    steady = known & ~near_switches(labels, settling.reach)
    surprise = rows.surprise[steady]
    # Rows over the threshold are anomalies, and must not hide weaker ones.
    high = _OPTIMISM * _top_tenth(surprise[surprise <= 1]) or np.inf
    enough = max(LEAST_EVIDENCE, HEADROOM * float(habitual(evidence(surprise > high, np.inf))))
    elsewhere = rows.elsewhere[steady]
    common = _top_tenth(elsewhere)
    habit = float(habitual(elsewhere)) if trusted or common else 0
    borrowed = common, max(common + _LEAST_RATIO, HEADROOM * habit)
    return Baseline(models, learn_rhythm(values, labels, known), settling, high, enough, borrowed)


def _top_tenth(scores: np.ndarray) -> float:
    return float(np.quantile(thinned(scores, 50_000), 1 - HIGH_SHARE)) if len(scores) else 0.0


def score_rows(models: dict[int, RegimeModel], values: np.ndarray, labels: np.ndarray) -> RowScores:
    """Judge each row in its regime, or in the closest one if its own has no model.

    Near a switch, a row is judged on whichever side suits it better.
    """
    starts, stops, visited = runs(labels)
    for index in np.flatnonzero(~np.isin(visited, list(models))):
        visited[index] = closest_regime(models, values[starts[index] : stops[index]])
    context = np.repeat(visited, stops - starts)
    scores = np.zeros((4, len(values)), np.float32)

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
        scores[:3, chunk] = best[:, chunk.start - padded.start : chunk.stop - padded.start]
        if len(models) > 1:
            fits = np.array([model.likelihoods(values[chunk]) for model in models.values()])
            own = np.einsum("kr,kr->r", fits, np.equal.outer(list(models), context[chunk]))
            scores[3, chunk] = (fits.max(axis=0) - own) * reporting(values[chunk])

    map_chunks(fill, len(values), _ROWS_A_TASK, "Scoring the rows")
    spe, t2, surprise, elsewhere = scores
    return RowScores(spe, t2, surprise, elsewhere, context)


def closest_regime(models: dict[int, RegimeModel], values: np.ndarray) -> int:
    """The regime in which most of the rows ``values`` are least odd."""
    sample = thinned(values, 200)
    return min(models, key=lambda label: float(np.median(models[label].scores(sample)[:2].max(axis=0))))


def judge(baseline: Baseline, values: np.ndarray, rows: RowScores) -> Verdict:
    """Add to the scores of single ``rows`` what their surroundings say."""
    near = np.flatnonzero(near_switches(rows.context, baseline.settling.reach))
    spe, t2, surprise = (baseline.settling.forgive(scores, near) for scores in rows[:3])
    common, threshold = baseline.borrowed
    borrowed = np.sqrt(np.maximum(rows.elsewhere - common, 0) / (threshold - common))
    borrowed[near] = np.minimum(borrowed[near], 0.5)
    high = rows.surprise > baseline.high
    high[near] = rows.surprise[near] > baseline.high * baseline.settling.turbulence
    lasting = evidence(high, _MOST_EVIDENCE * baseline.enough) / np.float32(baseline.enough)
    departures = baseline.rhythm.departures(values) if baseline.rhythm else None
    off_cycle = np.zeros(len(values), np.float32)
    if baseline.rhythm and departures is not None:
        off_cycle = baseline.rhythm.scores(departures, len(values))
    scores = np.max([spe, t2, surprise, borrowed, np.square(lasting), off_cycle], axis=0).astype(np.float64)
    return Verdict(scores, spe, t2, surprise, off_cycle, rows.context, departures)
