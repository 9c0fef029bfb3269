"""A host's normal behaviour, one model a regime, and the scores of rows against it."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import habitual
from fleetlens.anomaly.model import RegimeModel, learn_regime
from fleetlens.anomaly.persistence import HIGH_SHARE, LEAST_EVIDENCE, evidence
from fleetlens.anomaly.rhythm import Rhythm, learn_rhythm
from fleetlens.anomaly.tables import thinned
from fleetlens.compute import map_chunks, map_threads
from fleetlens.summaries.runs import runs

_ROWS_A_TASK = 8_192
_FEWEST_ROWS = 20
# Within this many rows of a switch, a row may belong to either side.
MARGIN = 10
_HEADROOM = 2


class Baseline(NamedTuple):
    models: dict[int, RegimeModel]
    rhythm: Rhythm | None
    high: float = np.inf  # the surprise that a tenth of the normal rows exceed
    enough: float = LEAST_EVIDENCE  # the threshold of their `evidence`
    turbulence: float = 1.0  # the threshold around a switch


class Verdict(NamedTuple):
    """The scores of a series. Each is (steps,), with 1 as its threshold."""

    scores: np.ndarray
    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    off_cycle: np.ndarray
    context: np.ndarray  # the regime that each row was judged in
    departures: np.ndarray | None  # from the cycle


def learn_models(
    values: np.ndarray, labels: np.ndarray, normal: np.ndarray, n_components: int | float
) -> dict[int, RegimeModel]:
    """A model of each regime that has enough ``normal`` (steps,) rows, or else one of them all."""
    normal = normal & reporting(values)
    settled = normal & ~near_switches(labels, MARGIN // 2)
    members = {}
    for label in np.flatnonzero(np.bincount(labels[normal])).tolist():
        rows = np.flatnonzero(normal & (labels == label))
        inner = rows[settled[rows]]
        if len(rows) >= max(_FEWEST_ROWS, 2 * values.shape[1]):
            members[label] = inner if len(inner) >= 0.7 * len(rows) else rows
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
    models: dict[int, RegimeModel], values: np.ndarray, labels: np.ndarray, statistics: "RowScores"
) -> Baseline:
    """Complete ``models`` with what only a whole normal series shows: its cycle, its runs and its switches."""
    known = np.isin(labels, list(models)) & reporting(values)
    rhythm = learn_rhythm(values, labels)
    if not known.any():
        return Baseline(models, rhythm)
    # Rows over the threshold are anomalies, and must not hide weaker ones.
    surprise = statistics.surprise[known]
    calm = thinned(surprise[surprise <= 1], 50_000)
    high = float(np.quantile(calm, 1 - HIGH_SHARE)) * 1.1 if len(calm) else np.inf
    enough = max(LEAST_EVIDENCE, _HEADROOM * float(habitual(evidence(surprise > high, np.inf))))
    switches = np.flatnonzero((np.diff(labels) != 0) & known[1:] & known[:-1])
    around = np.clip(switches[:, None] + np.arange(-MARGIN, MARGIN) + 1, 0, len(labels) - 1)
    peaks = statistics.worst[around].max(axis=1)
    turbulence = 2 * _HEADROOM * float(np.quantile(peaks, 0.75, method="lower")) if len(peaks) else _HEADROOM
    return Baseline(models, rhythm, high, enough, max(turbulence, 1))


class RowScores(NamedTuple):
    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    context: np.ndarray

    @property
    def worst(self) -> np.ndarray:
        return np.maximum(np.maximum(self.spe, self.t2), self.surprise)


def score_rows(models: dict[int, RegimeModel], values: np.ndarray, labels: np.ndarray) -> RowScores:
    """Judge each row in its regime, or in the closest one if its own has no model."""
    starts, stops, visited = runs(labels)
    for index in np.flatnonzero(~np.isin(visited, list(models))):
        visited[index] = closest_regime(models, values[starts[index] : stops[index]])
    context = np.repeat(visited, stops - starts)
    starts, stops, visited = runs(context)
    scores = np.empty((3, len(values)), np.float32)

    def fill(chunk: slice) -> None:
        first, last = max(chunk.start - 2 * MARGIN, 0), min(chunk.stop + 2 * MARGIN, len(values))
        nearby = context[first:last]
        best = np.full((3, last - first), np.inf, np.float32)
        for label in np.unique(nearby):
            rows = np.flatnonzero(_widened(nearby == label, 2 * MARGIN))
            found = model_scores(models[label], values[first:last][rows])
            better = _widened(nearby == label, MARGIN)[rows] & (found.max(axis=0) < best[:, rows].max(axis=0))
            best[:, rows[better]] = found[:, better]
        scores[:, chunk] = best[:, chunk.start - first : chunk.stop - first]

    map_chunks(fill, len(values), _ROWS_A_TASK, "Scoring the rows")
    return RowScores(scores[0], scores[1], scores[2], context)


def model_scores(model: RegimeModel, values: np.ndarray) -> np.ndarray:
    """The scores of SPE, T² and the surprise of consecutive rows, (3, rows)."""
    spe, t2, surprise = map(lambda limit, row: limit.scores(row), model.limits, model.statistics(values))
    return np.array([spe, t2, np.where(np.isnan(surprise), np.maximum(spe, t2), surprise)])


def closest_regime(models: dict[int, RegimeModel], values: np.ndarray) -> int:
    """The regime in which most of the rows ``values`` are least odd."""
    sample = thinned(values, 200)

    def oddity(label: int) -> float:
        model = models[label]
        spe, t2 = model.subspace.statistics(model.centred(sample))
        return float(np.median(np.maximum(model.limits[0].scores(spe), model.limits[1].scores(t2))))

    return min(models, key=oddity)


def judge(baseline: Baseline, values: np.ndarray, rows: RowScores) -> Verdict:
    """Add to the scores of single ``rows`` what their surroundings say."""
    allowance = np.where(near_switches(rows.context, MARGIN), np.float32(baseline.turbulence), 1)
    # Only the excess is forgiven, so that an ordinary row scores the same near a switch as elsewhere.
    spe, t2, surprise = (np.minimum(row, np.maximum(row / allowance, 0.5)) for row in rows[:3])
    lasting = evidence(surprise > baseline.high, 2 * baseline.enough) / np.float32(baseline.enough)
    departures = baseline.rhythm.departures(values) if baseline.rhythm else None
    off_cycle = np.zeros(len(values), np.float32)
    if baseline.rhythm and departures is not None:
        off_cycle = baseline.rhythm.scores(departures, len(values))
    scores = np.max([spe, t2, surprise, np.square(lasting), off_cycle], axis=0).astype(np.float64)
    return Verdict(scores, spe, t2, surprise, off_cycle, rows.context, departures)


def reporting(values: np.ndarray) -> np.ndarray:
    """Whether each row has any value."""
    missing = np.isnan(values)
    return ~missing.all(axis=1) if missing.any() else np.ones(len(values), bool)


def near_switches(labels: np.ndarray, reach: int) -> np.ndarray:
    """Whether each row is within ``reach`` rows of a change of label."""
    near = np.zeros(len(labels), bool)
    switches = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    near[np.clip(switches[:, None] + np.arange(-reach, reach), 0, len(labels) - 1)] = True
    return near


def _widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return mask | near_switches(mask, reach)
