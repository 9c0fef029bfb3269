"""What the regimes add to a score: rows that break their regime's relationships, or belong to another."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from fleetlens.anomaly.borrowing import borrowing_evidence
from fleetlens.anomaly.limits import HEADROOM, habitual, unflagged
from fleetlens.anomaly.model import Likelihoods, RegimeModel
from fleetlens.anomaly.persistence import HIGH_SHARE, LEAST_EVIDENCE, evidence
from fleetlens.anomaly.placement import Stays, place, rows_to_a_switch
from fleetlens.anomaly.predictor import MOST_LAGS
from fleetlens.anomaly.tables import reporting
from fleetlens.compute import map_chunks
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import spreads

_ROWS_A_TASK, _OVERLAP = 8_192, 64
_BLOCK, _FEWEST_BLOCKS = 50, 8
_BY_CHANCE = 2  # how far the variance of so few blocks' means can exceed its expectation
# A host has not settled while this share of its rows score in the top tenth.
_UNSETTLED_SHARE = 0.25
_MARGIN = 1.1
# A regime gives its own rows a log-likelihood ratio of h against itself at a rate under exp(−h).
_LEAST_RATIO = 11.0
# Evidence stops growing at this many times its threshold, so that it soon fades after an incident.
_MOST_EVIDENCE = 1.5
# The log odds of being borrowed are squeezed by this much, so that even weak ones outrank noise.
_SUSPICION_SCALE = 3


class RowScores(NamedTuple):
    """What single rows say in their regimes. Each is (steps,); 1 is the threshold of the first three."""

    spe: np.ndarray
    t2: np.ndarray
    surprise: np.ndarray
    elsewhere: np.ndarray  # the log-likelihood ratio of the regime that fits best, against the row's own
    suspicion: np.ndarray  # the same with the row's neighbours heard too: `borrowing_evidence`
    context: np.ndarray  # the regime that each row was judged in


class Tolerances(NamedTuple):
    """What the normal rows show that the regimes' models do not."""

    drift: float  # Every score is divided by this: models that the host keeps drifting from prove little.
    settling: int  # the rows on either side of a switch that may fit neither regime
    turbulence: float  # the threshold for those
    high: float  # the surprise that a tenth of the rows exceed
    enough: float  # the threshold of the `evidence` from such rows
    borrowed: tuple[float, float]  # the `RowScores.elsewhere` that is common, and its threshold
    suspect: float  # the `RowScores.suspicion` that is ordinary

    def scores(self, rows: RowScores) -> np.ndarray:
        """(steps,), with 1 as the threshold."""
        near = rows_to_a_switch(rows.context) < self.settling
        slack = np.where(near, self.turbulence * self.drift, self.drift).astype(np.float32)
        common, threshold = self.borrowed
        borrowed = np.maximum(rows.elsewhere - common, 0) / (threshold - common)
        borrowed[near] = unflagged(borrowed[near])
        lasting = (
            evidence(rows.surprise / (self.high * self.drift) * ~near, _MOST_EVIDENCE * self.enough)
            / self.enough
        )
        scores = np.max([*rows[:3], np.minimum(borrowed, np.sqrt(borrowed))], axis=0) / slack
        scores = np.maximum(scores, np.minimum(np.square(lasting), np.sqrt(lasting)))
        # These odds rank rows, and never flag one.
        return np.maximum(
            scores, 0.9 / self.drift * expit((rows.suspicion - self.suspect) / _SUSPICION_SCALE)
        )


def score_rows(models: dict[int, RegimeModel], stays: Stays, values: np.ndarray) -> RowScores:
    """Place each row of ``values`` (steps, n) in one of the regimes, and judge it there."""
    steps, reports = len(values), reporting(values)
    scores, places = np.zeros((5, steps), np.float32), np.zeros(steps, np.int64)
    scores[4] = -np.inf
    fits = np.zeros((3, len(models), steps), np.float32)

    def with_neighbours(chunk: slice) -> tuple[slice, slice]:
        start = max(chunk.start - _OVERLAP, 0)
        return slice(start, chunk.stop + _OVERLAP), slice(chunk.start - start, chunk.stop - start)

    def fit(chunk: slice) -> None:
        padded, inner = with_neighbours(chunk)
        for k, model in enumerate(models.values()):
            fits[:, k, chunk] = np.array(model.likelihoods(values[padded]))[:, inner] * reports[chunk]

    def judge(chunk: slice) -> None:
        padded, inner = with_neighbours(chunk)
        inside = np.equal.outer(np.arange(len(models)), places[padded])
        at_home = np.array([own | (rows_to_a_switch(own) < MOST_LAGS) for own in inside])
        # Right beside a switch, a row is judged on whichever side suits it better.
        found = np.full((3, inside.shape[1]), np.inf, np.float32)
        for model, rows in zip(models.values(), map(np.flatnonzero, at_home), strict=True):
            own = model.scores(values[padded][rows])
            better = own.max(axis=0) < found[:, rows].max(axis=0)
            found[:, rows[better]] = own[:, better]
        scores[:3, chunk] = found[:, inner]
        if len(models) > 1:
            each = Likelihoods(*fits[:, :, padded])
            scores[3, chunk] = (each.alone.max(axis=0) - np.einsum("kr,kr->r", each.alone, inside))[inner]
            scores[4, chunk] = borrowing_evidence(each, at_home, stays.typical)[inner]

    if len(models) > 1:
        map_chunks(fit, steps, _ROWS_A_TASK, "Placing the rows")
        places = place(Likelihoods(*fits), stays)
    map_chunks(judge, steps, _ROWS_A_TASK, "Scoring the rows")
    spe, t2, surprise, elsewhere, suspicion = scores
    return RowScores(spe, t2, surprise, elsewhere, suspicion, np.array(list(models))[places])


def learn_tolerances(
    models: dict[int, RegimeModel], rows: RowScores, normal: np.ndarray, stays: Stays, *, trusted: bool
) -> Tolerances:
    """From the ``normal`` (steps,) rows.

    Those that fit another regime better are normal if they recur in ``trusted`` data, or if regimes overlap.
    """
    settling, turbulence = _settling(rows, normal, stays)
    steady = normal & (rows_to_a_switch(rows.context) >= settling)
    steady = steady if 4 * steady.sum() >= normal.sum() else normal
    surprise, elsewhere = rows.surprise[steady], rows.elsewhere[steady]
    optimism = models[int(np.bincount(rows.context[normal]).argmax())].optimism if trusted else 1
    # Rows over the threshold are anomalies, and must not hide weaker ones.
    high = _MARGIN * optimism * (_top(surprise[surprise <= 1], HIGH_SHARE) or np.inf)
    enough = max(LEAST_EVIDENCE, HEADROOM * float(habitual(evidence(surprise / high, np.inf))))
    common = _top(elsewhere, 0.1)
    habit = float(habitual(elsewhere)) if trusted or common else 0
    borrowed = common, max(common + _LEAST_RATIO, HEADROOM * habit)
    suspect = HEADROOM * max(float(habitual(rows.suspicion[steady])) - _LEAST_RATIO, 0)
    return Tolerances(
        _drift(surprise, rows.surprise[rows.surprise > 0]),
        settling,
        turbulence,
        high,
        enough,
        borrowed,
        suspect,
    )


def _settling(rows: RowScores, normal: np.ndarray, stays: Stays) -> tuple[int, float]:
    switches = np.flatnonzero((np.diff(rows.context) != 0) & normal[1:] & normal[:-1])
    if not len(switches):
        return HEADROOM * MOST_LAGS, HEADROOM
    switches, offsets = (
        evenly(switches, 1_000)[:, None],
        np.arange(MOST_LAGS + int(min(stays.typical / 4, 1_000))),
    )
    worst = np.max(rows[:3], axis=0)
    sides = worst.take([switches - offsets, switches + 1 + offsets], mode="clip")
    shares = uniform_filter1d(
        np.mean(sides > _top(worst[normal], 0.1), axis=1).max(axis=0), 2 * MOST_LAGS + 1
    )
    calm = shares < _UNSETTLED_SHARE
    unsettled = MOST_LAGS + int(np.append(calm[MOST_LAGS:], True).argmax())
    # The upper quartile, as some switches are harder than others and a few may be anomalies.
    peak = np.quantile(sides[:, :, :unsettled].max(axis=(0, 2)), 0.75, method="lower")
    # A host that is far off at one switch can be much farther off at another.
    return HEADROOM * unsettled, max((HEADROOM * float(peak)) ** 2, 1)


def _drift(normal: np.ndarray, everywhere: np.ndarray) -> float:
    """`Tolerances.drift`: how much more the level of the surprise wanders than chance would have it.

    A short normal stretch shows little of that, so all rows count too, but for their lasting changes.
    """
    ratios = [1.0]
    for surprise in normal, everywhere:
        logs = np.log(surprise[: len(surprise) // _BLOCK * _BLOCK] + 1e-3).reshape(-1, _BLOCK)
        if len(logs) >= _FEWEST_BLOCKS and (chance := logs.var(axis=1).mean() / _BLOCK):
            means = logs.mean(axis=1, keepdims=True)
            moves = means - np.median(means) if surprise is normal else np.diff(means, axis=0) / 2**0.5
            ratios.append(float(spreads(moves)[0] ** 2 / chance) / _BY_CHANCE)
    return max(ratios)


def _top(scores: np.ndarray, share: float) -> float:
    return float(np.quantile(evenly(scores, 50_000), 1 - share)) if len(scores) else 0.0
