"""From episodes to events, each with its metrics, its broken dependencies and a sentence."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly import diagnoses
from fleetlens.anomaly.baseline import Baseline
from fleetlens.anomaly.diagnoses import EventKind
from fleetlens.anomaly.episodes import LASTING, Episode
from fleetlens.compute import map_threads
from fleetlens.export.frames import Tabular
from fleetlens.series.runs import runs
from fleetlens.series.sampling import evenly

_ROWS_SAMPLED = 1_000


class Event(NamedTuple):
    start: int
    stop: int  # the row after the last
    regime: int
    score: float  # the highest of its rows
    kind: EventKind
    contributions: pd.Series  # each metric's share, largest first
    broken: list[tuple[Hashable, Hashable]]  # the dependencies that broke, the metric at fault first
    sentence: str


class Events(Tabular, list[Event]):
    """A list of events, in rows that have these ``times``."""

    def __init__(self, events: Iterable[Event], times: pd.Index) -> None:
        super().__init__(events)
        self.times = times

    def to_frame(self) -> pd.DataFrame:
        """With each event's first and last time as ``start`` and ``end``, and its leading ``metric``."""
        rows = [
            (
                self.times[e.start],
                self.times[e.stop - 1],
                e.kind,
                e.contributions.index[0],
                e.score,
                e.sentence,
            )
            for e in self
        ]
        return pd.DataFrame(rows, columns=["start", "end", "kind", "metric", "score", "sentence"])


def describe_events(
    episodes: list[Episode], baseline: Baseline, scores: np.ndarray, labels: np.ndarray, names: pd.Index
) -> list[Event]:
    """An event for each of the ``episodes`` in rows that have these ``scores`` and the regimes ``labels``."""
    words = [name if isinstance(name, str) else f"metric {name}" for name in names]
    starts, stops, _ = runs(labels)
    visit_lengths = (stops - starts).repeat(stops - starts)

    def describe(episode: Episode) -> Event:
        start, stop, verdict, offset, until = episode
        rows = evenly(start - offset + np.flatnonzero(scores[start:stop] > 1), _ROWS_SAMPLED)
        regime = int(np.bincount(labels[rows + offset]).argmax())
        tests = np.array(
            [verdict.stillness.scores[rows], verdict.by_regime[rows], verdict.by_departure[rows]]
        )
        still, by_regime, by_departure = np.mean(tests > 1, axis=1)
        is_unknown = (
            regime not in baseline.models and 2 * (until - start) >= visit_lengths[(start + stop) // 2]
        )
        if still > max(by_departure, 0.5):
            found = diagnoses.off_cycle(verdict, rows, words) or diagnoses.stillness(verdict, rows, words)
        elif not offset and (stop - start >= LASTING or is_unknown):
            kind: EventKind = "rare regime" if is_unknown and until < len(scores) else "new regime"
            found = diagnoses.off_cycle(verdict, rows, words) or diagnoses.other_regime(
                kind, baseline, verdict, rows, words
            )
        elif by_regime and by_regime >= by_departure:
            found = diagnoses.odd_rows(baseline, verdict, rows, words)
        else:
            found = diagnoses.off_cycle(verdict, rows, words) or diagnoses.departure(verdict, rows, words)
        weights = found.weights.astype(np.float64) + 1e-12
        order = np.argsort(-weights, kind="stable")
        shares = pd.Series(weights[order] / weights.sum(), names[order], name="share")
        broken = [(names[i], names[j]) for i, j in found.broken]
        return Event(
            start, stop, regime, float(scores[start:stop].max()), found.kind, shares, broken, found.sentence
        )

    return map_threads(describe, episodes, "Explaining the events")
