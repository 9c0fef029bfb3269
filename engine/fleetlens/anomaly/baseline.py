"""A host's normal behaviour, one model a regime, and the verdict on a series against it."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import expit

from fleetlens.anomaly.context import briefest_normal_visit
from fleetlens.anomaly.limits import HEADROOM, habitual
from fleetlens.anomaly.model import RegimeModel, learn_regime
from fleetlens.anomaly.persistence import HIGH_SHARE, LEAST_EVIDENCE, evidence
from fleetlens.anomaly.rhythm import Rhythm, learn_rhythm
from fleetlens.anomaly.rows import RowScores
from fleetlens.anomaly.switches import MARGIN, Settling, learn_settling, near_switches
from fleetlens.anomaly.tables import reporting
from fleetlens.anomaly.transitions import transitions
from fleetlens.compute import map_threads
from fleetlens.series.sampling import evenly

_FEWEST_ROWS = 20
_FEWEST_SETTLED = 0.7
_FEWEST_STEADY = 0.25
# New rows fit a model a little worse than those that it was learned from.
_OPTIMISM = 1.1
# A regime gives its own rows a log-likelihood ratio of h against itself at a rate under exp(−h).
_LEAST_RATIO = 11.0
# Evidence stops growing at this many times its threshold, so that it soon fades after an incident.
_MOST_EVIDENCE = 3
# The highest score of what only ranks rows, and never flags one.
_UNFLAGGED = 0.9
# The log odds are squeezed by this much, so that even weak ones outrank the noise of the other scores.
_SUSPICION_SCALE = 3
_ROWS_PREVAILING, _STRIDE = 408, 8  # four times the longest brief visit, and an odd number of samples


class Baseline(NamedTuple):
    models: dict[int, RegimeModel]
    rhythm: Rhythm | None
    settling: Settling
    highs: np.ndarray  # the surprise that a tenth of the normal rows exceed, by regime and last overall
    enough: float  # the threshold of the `evidence` from such rows
    borrowed: tuple[float, float]  # the same two for `RowScores.elsewhere`
    suspect: float  # the `RowScores.suspicion` that is ordinary on this host
    briefest_visit: float  # that is normal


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
    if steady.sum() < _FEWEST_STEADY * known.sum():
        steady = known
    surprise, context = rows.surprise[steady], rows.context[steady]
    highs = _highs(surprise, context, max(models) + 1)
    enough = max(LEAST_EVIDENCE, HEADROOM * float(habitual(evidence(surprise > highs[context], np.inf))))
    elsewhere = rows.elsewhere[steady]
    common = _top_tenth(elsewhere)
    habit = float(habitual(elsewhere)) if trusted or common else 0
    borrowed = common, max(common + _LEAST_RATIO, HEADROOM * habit)
    suspect = HEADROOM * _top_tenth(np.maximum(rows.suspicion[steady], 0))
    rhythm = learn_rhythm(values, labels, known)
    return Baseline(models, rhythm, settling, highs, enough, borrowed, suspect, briefest_normal_visit(labels))


def _highs(surprise: np.ndarray, context: np.ndarray, n_regimes: int) -> np.ndarray:
    """`Baseline.highs`. No regime's is under that of the whole host."""
    # Rows over the threshold are anomalies, and must not hide weaker ones.
    surprise, context = surprise[surprise <= 1], context[surprise <= 1]
    own = [_top_tenth(surprise[context == label]) for label in range(n_regimes + 1)]
    return _OPTIMISM * np.maximum(own, _top_tenth(surprise) or np.inf)


def _top_tenth(scores: np.ndarray) -> float:
    return float(np.quantile(evenly(scores, 50_000), 1 - HIGH_SHARE)) if len(scores) else 0.0


def _prevailing(suspicion: np.ndarray) -> np.ndarray:
    """Its running median. Borrowed rows are few: where most look so, the regime was only ill chosen."""
    medians = median_filter(np.maximum(suspicion[::_STRIDE], 0), _ROWS_PREVAILING // _STRIDE)
    return medians.repeat(_STRIDE)[: len(suspicion)]


def judge(baseline: Baseline, values: np.ndarray, rows: RowScores) -> Verdict:
    """Add to the scores of single ``rows`` what their surroundings say."""
    near = np.flatnonzero(near_switches(rows.context, baseline.settling.reach))
    spe, t2, surprise = (baseline.settling.forgive(scores, near) for scores in rows[:3])
    common, threshold = baseline.borrowed
    borrowed = np.maximum(rows.elsewhere - common, 0) / (threshold - common)
    borrowed = np.minimum(borrowed, np.sqrt(borrowed))
    borrowed[near] = np.minimum(borrowed[near], 0.5)
    suspect = np.maximum(baseline.suspect, HEADROOM * _prevailing(rows.suspicion))
    suspicion = _UNFLAGGED * expit((rows.suspicion - suspect) / _SUSPICION_SCALE)
    highs = baseline.highs.take(rows.context, mode="clip")
    highs[near] *= baseline.settling.turbulence
    high = rows.surprise > highs
    lasting = evidence(high, _MOST_EVIDENCE * baseline.enough) / np.float32(baseline.enough)
    departures = baseline.rhythm.departures(values) if baseline.rhythm else None
    off_cycle = np.zeros(len(values), np.float32)
    if baseline.rhythm and departures is not None:
        off_cycle = baseline.rhythm.scores(departures, len(values))
    scores = np.max([spe, t2, surprise, borrowed, suspicion, np.square(lasting)], axis=0).astype(np.float64)
    passing = transitions(
        baseline.models, values, rows.context, scores, baseline.settling.reach, baseline.briefest_visit
    )
    scores[passing] = np.minimum(scores[passing], _UNFLAGGED)
    scores = np.maximum(scores, off_cycle)
    return Verdict(scores, spe, t2, surprise, off_cycle, rows.context, departures)
