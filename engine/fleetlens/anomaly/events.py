"""From flagged stretches to events, each with its metrics, its broken dependencies and a sentence."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly import sentences
from fleetlens.anomaly.baseline import Baseline, Verdict
from fleetlens.anomaly.comparison import Portrait, links_only_in, portray, shifts
from fleetlens.anomaly.model import RegimeModel
from fleetlens.compute import map_threads
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians
from fleetlens.ticc.graph import partial_correlations

# From this many rows on, an event has statistics of its own, as a regime does.
_LONG = 50
_ROWS_SAMPLED = 1_000
_FAR = 4.0
_MOVED = 2.0
_LINKED = 0.25
_TIGHT = 0.7
_STRAINED = 3.0
_MOST_BROKEN = 3


type EventKind = Literal["dependency", "level", "jump", "cycle", "new regime", "rare regime"]


class Event(NamedTuple):
    start: int
    stop: int  # the row after the last
    regime: int
    score: float  # the highest of its rows
    kind: EventKind
    contributions: pd.Series  # each metric's share, largest first
    broken: list[tuple[Hashable, Hashable]]  # the dependencies that broke, the metric at fault first
    sentence: str


class Diagnosis(NamedTuple):
    kind: EventKind
    weights: np.ndarray
    broken: list[tuple[int, int]]
    sentence: str


def describe_events(
    stretches: np.ndarray,
    baseline: Baseline,
    values: np.ndarray,
    verdict: Verdict,
    labels: np.ndarray,
    names: pd.Index,
) -> list[Event]:
    """An event for each of ``stretches`` in ``values``, whose rows have the regimes ``labels``."""
    words = [name if isinstance(name, str) else f"metric {name}" for name in names]

    def describe(stretch: list[int]) -> Event:
        start, stop = stretch
        rows = evenly(start + np.flatnonzero(verdict.scores[start:stop] > 1), _ROWS_SAMPLED)
        regime = int(np.bincount(labels[rows]).argmax())
        model = baseline.models[int(np.bincount(verdict.context[rows]).argmax())]
        if np.median(verdict.off_cycle[rows] / verdict.scores[rows]) > 0.99:
            finding = _off_cycle(baseline, verdict, rows, words)
        elif regime not in baseline.models or stop - start >= _LONG:
            is_new = stop == len(values) or regime in baseline.models
            finding = _other_regime(
                "new regime" if is_new else "rare regime", model, values[start:stop], words
            )
        else:
            finding = _odd_rows(model, values, verdict, rows, words)
        weights = finding.weights + 1e-12
        order = np.argsort(-weights, kind="stable")
        shares = pd.Series(weights[order] / weights.sum(), names[order], name="share")
        broken = [(names[i], names[j]) for i, j in finding.broken]
        score = float(verdict.scores[start:stop].max())
        return Event(start, stop, regime, score, finding.kind, shares, broken, finding.sentence)

    return map_threads(describe, stretches.tolist(), "Explaining the events")


def _blame(centred: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each metric's share of the distance of ``centred`` (rows, n).

    Reconstruction (Alcala and Qin 2009) finds the metric whose correction would help most, but cannot tell
    the two ends of a tight pair apart. The metric's own term in the distance can, so both count.
    """
    pulls = centred @ precision
    parts = (
        np.square(pulls).sum(axis=0) / precision.diagonal(),
        np.maximum((pulls * centred).sum(axis=0), 0),
    )
    return np.mean([part / (part.sum() + 1e-30) for part in parts], axis=0)


def _odd_rows(
    model: RegimeModel, values: np.ndarray, verdict: Verdict, rows: np.ndarray, words: list[str]
) -> Diagnosis:
    centred = model.centred(values[rows])
    weights = _blame(centred, model.precision)
    lags = model.predictor.lags
    only_surprising = max(verdict.spe[rows].max(), verdict.t2[rows].max()) <= 1
    if only_surprising and lags and rows[0] >= lags:
        first = rows[0] - lags
        errors, precision = model.predictor.innovations(model.standardised(values[first : rows[-1] + 1]))
        weights = _blame(errors[rows - first], precision)
    suspects = [i for i in np.argsort(-weights)[:_MOST_BROKEN].tolist() if weights[i] >= weights.max() / 3]
    peaks = centred[abs(centred).argmax(axis=0), np.arange(len(words))]
    broken = _strained_links(model, centred, suspects)
    far = [i for i in np.argsort(-abs(peaks)).tolist() if abs(peaks[i]) >= max(_FAR, abs(peaks).max() / 3)]
    # A metric that is far out of range breaks every link, so it is said only of a tight one to a calm metric.
    if broken and (
        not far or (far == [broken[0][0]] and abs(model.subspace.covariance[broken[0]]) >= _TIGHT)
    ):
        culprit = broken[0][0]
        partners = [words[j] for i, j in broken if i == culprit]
        sentence = sentences.stopped_following(words[culprit], partners, peaks[culprit] if far else 0)
        return Diagnosis("dependency", weights, broken, sentence)
    if far:
        return Diagnosis("level", weights, broken, sentences.out_of_range({words[i]: peaks[i] for i in far}))
    return Diagnosis("jump", weights, [], sentences.moved_oddly([words[i] for i in suspects]))


def _strained_links(model: RegimeModel, centred: np.ndarray, suspects: list[int]) -> list[tuple[int, int]]:
    """The links of ``suspects`` that ``centred`` (rows, n) disobeys, the most strained of each first."""
    links = partial_correlations(model.precision)
    correlations = model.subspace.covariance
    alone = np.square(centred @ model.precision).mean(axis=0) / model.precision.diagonal()
    broken: list[tuple[int, int]] = []
    for i in suspects:
        if alone[i] < _STRAINED:
            continue
        r = correlations[i]
        strains = np.square(centred[:, [i]] - r * centred).mean(axis=0) / np.maximum(1 - r**2, 1e-9)
        # Among many metrics that move together, no single partial correlation is large.
        direct = (abs(links[i]) >= min(_LINKED, abs(links[i]).max())) & (
            abs(links[i]) + abs(r) >= 2 * _LINKED
        )
        direct[i] = False
        ranks = abs(links[i]) * np.sqrt(strains)
        partners = [j for j in np.argsort(-ranks * direct)[:2].tolist() if direct[j]]
        broken += [(i, j) for j in partners if ranks[j] >= ranks[partners[0]] / 2 and (j, i) not in broken]
    return broken[:_MOST_BROKEN]


def _other_regime(kind: EventKind, model: RegimeModel, values: np.ndarray, words: list[str]) -> Diagnosis:
    before = Portrait(model.mean, model.spread, partial_correlations(model.precision), np.inf)
    after = portray(values)
    weights = _blame(model.centred(evenly(values, _ROWS_SAMPLED)), model.precision)

    def by_blame(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(i, j) if weights[i] >= weights[j] else (j, i) for i, j in pairs[:_MOST_BROKEN]]

    lost, gained = by_blame(links_only_in(before, after)), by_blame(links_only_in(after, before))
    moves = np.where(np.isnan(values).all(axis=0), 0, shifts(before, after))
    # A burst has a wide spread of its own, beside which even a huge rise looks small.
    bursts = np.nan_to_num((after.mean - before.mean) / before.spread)
    moves = np.where((abs(moves) < _MOVED) & (abs(bursts) >= _FAR) & (moves != 0), bursts, moves)
    widening = after.spread / before.spread
    sentence = sentences.other_regime(
        kind,
        {words[i]: moves[i] for i in np.argsort(-abs(moves)) if abs(moves[i]) >= _MOVED},
        [(words[i], words[j]) for i, j in lost],
        [(words[i], words[j]) for i, j in gained],
        [words[i] for i in np.argsort(-widening) if widening[i] >= _MOVED],
        words[weights.argmax()],
    )
    return Diagnosis(kind, weights, lost, sentence)


def _off_cycle(baseline: Baseline, verdict: Verdict, rows: np.ndarray, words: list[str]) -> Diagnosis:
    assert baseline.rhythm
    assert verdict.departures is not None
    departures = verdict.departures[np.minimum(rows // baseline.rhythm.frame, len(verdict.departures) - 1)]
    weights, signs = np.zeros((2, len(words)))
    weights[baseline.rhythm.columns] = np.square(departures).mean(axis=0)
    signs[baseline.rhythm.columns] = medians(departures)
    moves = {words[i]: signs[i] for i in np.argsort(-weights) if weights[i] >= weights.max() / 3}
    return Diagnosis("cycle", weights, [], sentences.off_cycle(moves))
