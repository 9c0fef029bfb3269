"""What went wrong in some flagged rows: one function for each kind of trouble."""

from typing import Literal, NamedTuple

import numpy as np

from fleetlens.anomaly import sentences
from fleetlens.anomaly.baseline import Baseline, Verdict
from fleetlens.anomaly.blame import blame, strained_links
from fleetlens.anomaly.comparison import Portrait, links_only_in, portray
from fleetlens.anomaly.model import RegimeModel
from fleetlens.series.scale import medians
from fleetlens.ticc.graph import partial_correlations

_FAR = 4.0
_MOVED = 2.0
_TIGHT = 0.7
_MOST_BROKEN = 3
_LEAST_SHARE = 1 / 3  # of the leading metric's weight, for another to be named
_SURROUNDINGS = 20

type EventKind = Literal[
    "dependency", "level", "jump", "cycle", "frozen", "silent", "new regime", "rare regime"
]


class Diagnosis(NamedTuple):
    kind: EventKind
    weights: np.ndarray
    broken: list[tuple[int, int]]
    sentence: str


def stillness(verdict: Verdict, rows: np.ndarray, words: list[str]) -> Diagnosis:
    lines = verdict.stillness.metrics[rows][verdict.stillness.scores[rows] > 1]
    if (line := np.bincount(lines).argmax()) == len(words):
        return Diagnosis("silent", np.ones(len(words)), [], sentences.SILENT)
    values, before = verdict.values[rows], verdict.values[max(rows[0] - _SURROUNDINGS, 0) : rows[0]]
    frozen = (values == medians(values)).mean(axis=0) > 0.9
    frozen &= (before[1:] != before[:-1]).sum(axis=0) > len(before) / 2
    weights = frozen + (np.arange(len(words)) == line) * 1.5
    return Diagnosis("frozen", weights, [], sentences.froze([words[i] for i in _leading(weights)]))


def off_cycle(verdict: Verdict, rows: np.ndarray, words: list[str]) -> Diagnosis | None:
    """Where the leading metric is off its cycle, at values that it has at other times."""
    if not (cycle := verdict.cycle) or len(rows) < _SURROUNDINGS / 2:
        return None
    weights, offsets = verdict.energy.of(rows), medians(verdict.departures[rows])
    level, spreads = medians(verdict.values[rows]), verdict.energy.scales.spreads[0]
    is_usual = abs(level - np.clip(level, np.nanmin(cycle.profile, 0), np.nanmax(cycle.profile, 0))) < spreads
    named = [
        i for i in _leading(weights) if cycle.follows[i] and is_usual[i] and abs(offsets[i]) > spreads[i]
    ]
    if weights.argmax() not in named:
        return None
    return Diagnosis(
        "cycle", weights, [], sentences.off_cycle({words[i]: offsets[i] for i in named}, cycle.by_clock)
    )


def departure(verdict: Verdict, rows: np.ndarray, words: list[str]) -> Diagnosis:
    weights, centres, spreads = (
        verdict.energy.of(rows),
        verdict.energy.scales.centres,
        verdict.energy.scales.spreads[0],
    )
    leading = _leading(weights)
    peaks = _extremes(verdict.departures[rows] - centres) / spreads
    swing = np.nanmax(abs(verdict.cycle.profile), axis=0) if verdict.cycle else 0
    beyond = abs(_extremes(verdict.values[rows] - centres)) - swing >= _FAR * spreads
    if beyond[leading[0]]:
        return Diagnosis(
            "level", weights, [], sentences.out_of_range({words[i]: peaks[i] for i in leading if beyond[i]})
        )
    around = verdict.values[max(rows[0] - _SURROUNDINGS, 0) : rows[-1] + _SURROUNDINGS]
    moves = _extremes(verdict.values[rows] - medians(around))
    return Diagnosis("jump", weights, [], sentences.jumped({words[i]: moves[i] for i in leading}))


def odd_rows(baseline: Baseline, verdict: Verdict, rows: np.ndarray, all_words: list[str]) -> Diagnosis:
    model, words = _model_of(baseline, verdict, rows), [all_words[i] for i in baseline.modelled]
    first = max(rows[0] - model.predictor.lags, 0)
    values = verdict.values[first : rows[-1] + 1].take(baseline.modelled, axis=1)
    centred = model.centred(values[rows - first])
    weights = blame(centred, model.precision)
    if (
        max(verdict.rows.spe[rows].max(), verdict.rows.t2[rows].max()) <= 1
        and 0 < model.predictor.lags <= rows[0]
    ):
        errors, precision = model.predictor.innovations(model.standardised(values))
        weights = blame(errors[rows - first], precision)
    suspects, peaks = _leading(weights)[:_MOST_BROKEN], _extremes(centred)
    broken = strained_links(model, centred, suspects)[:_MOST_BROKEN]
    far = [i for i in _leading(abs(peaks)) if abs(peaks[i]) >= _FAR]
    # A metric that is far out of range breaks every link, so it is said only of a tight one to a calm metric.
    if broken and (
        not far or (far == [broken[0][0]] and abs(model.subspace.covariance[broken[0]]) >= _TIGHT)
    ):
        culprit = broken[0][0]
        partners = [words[j] for i, j in broken if i == culprit]
        sentence = sentences.stopped_following(words[culprit], partners, peaks[culprit] if far else 0)
        found = Diagnosis("dependency", weights, broken, sentence)
    elif far:
        found = Diagnosis("level", weights, broken, sentences.out_of_range({words[i]: peaks[i] for i in far}))
    else:
        found = Diagnosis("jump", weights, [], sentences.moved_oddly([words[i] for i in suspects]))
    return _among_all(found, baseline.modelled, len(all_words))


def other_regime(
    kind: EventKind, baseline: Baseline, verdict: Verdict, rows: np.ndarray, words: list[str]
) -> Diagnosis:
    model, modelled, values = _model_of(baseline, verdict, rows), baseline.modelled, verdict.values[rows]
    before = Portrait(model.mean, model.spread, partial_correlations(model.precision), np.inf)
    after = portray(values[:, modelled])
    weights = verdict.energy.of(rows)
    is_by_regime = np.median(verdict.by_regime[rows]) > 1 or np.median(verdict.by_departure[rows]) <= 1
    if np.median(verdict.by_departure[rows]) <= 1:
        weights = np.bincount(
            modelled, blame(model.centred(values[:, modelled]), model.precision), len(words)
        )

    def by_blame(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        pairs = modelled[np.array(pairs[:_MOST_BROKEN], int)].tolist()
        return [(i, j) if weights[i] >= weights[j] else (j, i) for i, j in pairs]

    lost, gained = by_blame(links_only_in(before, after)), by_blame(links_only_in(after, before))
    if not is_by_regime:  # Any two stretches of a real host differ in some link.
        lost = gained = []
    moves = (
        medians(verdict.departures[rows]) - verdict.energy.scales.centres
    ) / verdict.energy.scales.spreads[0]
    widening = np.zeros(len(words))
    moves[modelled], widening[modelled] = (
        (after.mean - before.mean) / before.spread,
        after.spread / before.spread,
    )
    moves[np.isnan(values).all(axis=0)] = 0
    sentence = sentences.other_regime(
        kind,
        {words[i]: moves[i] for i in np.argsort(-abs(moves)) if abs(moves[i]) >= _MOVED},
        [(words[i], words[j]) for i, j in lost],
        [(words[i], words[j]) for i, j in gained],
        [words[i] for i in np.argsort(-widening) if widening[i] >= _MOVED],
        [words[i] for i in _leading(weights)],
    )
    return Diagnosis(kind, weights, lost, sentence)


def _leading(weights: np.ndarray) -> list[int]:
    return [
        i for i in np.argsort(-weights, kind="stable").tolist() if weights[i] >= _LEAST_SHARE * weights.max()
    ]


def _extremes(rows: np.ndarray) -> np.ndarray:
    rows = np.nan_to_num(rows)
    return rows[abs(rows).argmax(axis=0), np.arange(rows.shape[1])]


def _model_of(baseline: Baseline, verdict: Verdict, rows: np.ndarray) -> RegimeModel:
    return baseline.models[int(np.bincount(verdict.rows.context[rows]).argmax())]


def _among_all(found: Diagnosis, modelled: np.ndarray, n_metrics: int) -> Diagnosis:
    """A diagnosis over the ``modelled`` columns, as one over them all."""
    broken = [(int(modelled[i]), int(modelled[j])) for i, j in found.broken]
    return found._replace(weights=np.bincount(modelled, found.weights, n_metrics), broken=broken)
