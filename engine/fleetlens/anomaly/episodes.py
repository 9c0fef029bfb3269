"""From a verdict to the stretches worth reporting. A change that lasts is one of them, at its start."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from fleetlens.anomaly.baseline import Baseline, Verdict
from fleetlens.anomaly.departures import learn_course
from fleetlens.anomaly.incidents import stands_apart
from fleetlens.anomaly.limits import unflagged
from fleetlens.anomaly.model import learn_regime
from fleetlens.anomaly.stretches import merged_runs, weight
from fleetlens.anomaly.tables import reporting
from fleetlens.series.runs import runs
from fleetlens.ticc import Ticc

LASTING = 50  # From this many rows on, a stretch has statistics of its own, as a regime does.
# A new level is flagged for this many rows or cycles, whichever is longer.
_NEWS, _NEWS_CYCLES = 1_000, 3
_BARELY = 1.01


class Episode(NamedTuple):
    start: int
    stop: int
    verdict: Verdict  # that flags it: against the normal data, or against a new level
    offset: int  # the row at which that verdict begins
    until: int  # where it really ends, which is later for a change that outlasts the news of it


def find_episodes(
    baseline: Baseline, verdict: Verdict, labels: np.ndarray | None, certain: np.ndarray
) -> tuple[np.ndarray, list[Episode]]:
    """Every row's score, and the flagged stretches, the weightiest first.

    ``labels`` (steps,) are the regimes of these very rows, if known. Rows that are ``certain`` are flagged.
    """
    scores = np.maximum(verdict.scores, _BARELY * certain)
    longest_news = max(_NEWS, round(_NEWS_CYCLES * baseline.cyclic[0].period) if baseline.cyclic else 0)
    changes, within = [], []
    for start, stop in _new_levels(baseline, verdict, scores, labels):
        own = scores[start:stop]
        together = verdict.course.together.scores(verdict.energy.together[start:stop])
        # One metric that has drifted can be any distance off, which must not outrank trouble on many.
        own[:] = np.maximum(together, np.maximum(own**0.25, _BARELY))
        level, news = float(np.median(own)), min(len(own), longest_news)
        is_worse = _prevails(
            verdict.energy.together[start:stop] > 2 * np.median(verdict.energy.together[start:stop])
        )
        local = _against_itself(baseline, verdict, slice(start, stop), ~is_worse)
        stands_out = local.scores > 1
        stands_out[news:] |= is_worse[news:]
        own[news:] = np.where(stands_out[news:], own[news:], unflagged(own[news:]))
        own[stands_out] = np.maximum(own, level * local.scores)[stands_out]
        changes.append(Episode(start, start + news, verdict, 0, stop))
        for first, last in merged_runs(stands_out).tolist():
            if first >= LASTING / 5:
                within.append(Episode(start + first, start + last, local, start, start + last))
    flagged = scores > 1
    for change in changes:
        flagged[change.start : change.until] = False
    brief = [Episode(start, stop, verdict, 0, stop) for start, stop in merged_runs(flagged).tolist()]
    episodes = [*changes, *within, *brief]
    return scores, sorted(episodes, key=lambda each: -weight(scores[each.start : each.stop]))


def _new_levels(
    baseline: Baseline, verdict: Verdict, scores: np.ndarray, labels: np.ndarray | None
) -> list[tuple[int, int]]:
    """The long stretches in which most rows are odd, each cut wherever it changes again."""
    odd = (scores > 1) & (verdict.stillness.scores < scores)
    if np.count_nonzero(odd) < LASTING:
        return []
    flagged = merged_runs(scores > 1)
    levels: list[tuple[int, int]] = []
    for start, stop in merged_runs(_prevails(odd)).tolist():
        # It reaches as far as the flagged stretches that it touches, or begins with the first of them.
        touched = flagged[(flagged[:, 0] < stop) & (start < flagged[:, 1])]
        if len(touched):
            start = int(touched[0, 0]) if touched[0, 0] < start + LASTING else start
            stop = int(touched[-1, 1]) if touched[-1, 1] > stop - LASTING else stop
        start = max(start, levels[-1][1] if levels else 0)
        if stop - start >= LASTING:
            part = verdict.departures[start:stop].take(baseline.modelled, axis=1)
            cuts = _further_changes(part, None if labels is None else labels[start:stop])
            levels += [(start + a, start + b) for a, b in pairwise([0, *cuts, stop - start])]
    return levels


def _prevails(flags: np.ndarray) -> np.ndarray:
    """Whether most of the `LASTING` rows around each one have their flag."""
    return uniform_filter1d(flags, LASTING + 1, output=float) > 0.5


def _further_changes(values: np.ndarray, labels: np.ndarray | None) -> list[int]:
    """The rows at which a regime begins that lasts, and stands apart from the rows since the last one."""
    if len(values) < 2 * LASTING:
        return []
    if labels is None:
        labels = Ticc(n_regimes="quick", window=1).fit(np.nan_to_num(values)).labels_
    cuts = [0]
    for start, stop, label in zip(*runs(labels), strict=True):
        earlier = cuts[-1] + np.flatnonzero(reporting(values[cuts[-1] : start]))
        is_new = min(len(earlier), stop - start) >= LASTING and label not in labels[cuts[-1] : start]
        if is_new and stands_apart([learn_regime(values, earlier)], values[start:stop]):
            cuts.append(int(start))
    return cuts[1:]


def _against_itself(baseline: Baseline, verdict: Verdict, rows: slice, normal: np.ndarray) -> Verdict:
    """The verdict on some ``rows`` against the ``normal`` ones among them, and by departures alone."""
    departures = verdict.departures[rows]
    course, energy = learn_course(departures, normal, verdict.course)
    scores = course.scores(energy)
    if (
        verdict.cycle
    ):  # Load that stays flat all day departs ever further from its cycle, with no new incident.
        plain, own = learn_course(verdict.values[rows], normal, baseline.plain)
        scores = np.minimum(scores, plain.scores(own))
    return verdict._replace(
        values=verdict.values[rows],
        departures=departures,
        course=course,
        energy=energy,
        stillness=verdict.stillness._replace(scores=np.zeros(len(departures))),
        by_departure=scores,
        by_regime=np.zeros(len(departures)),
    )
