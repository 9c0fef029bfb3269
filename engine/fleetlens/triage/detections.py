"""The alarms in one metric, before it is known how far each change reaches."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fleetlens.triage.calibration import Alarm, alarms, staggered_alarms
from fleetlens.triage.detectors import DETECTORS
from fleetlens.triage.detectors.base import Changes, Detector, Episode
from fleetlens.triage.population import Population, Signal
from fleetlens.triage.sizes import Size
from fleetlens.triage.watching import looks_for

_CERTAIN = 4.0  # Beyond this surprise only size tells changes apart.
_MOST_SEEDS = 64  # that describe an alarm


class Detection(NamedTuple):
    """An alarm, with where it came from."""

    signal: Signal
    detector: Detector
    alarm: Alarm
    seeds: np.ndarray  # the tracks that raised it, or those of the pool that did
    pooled: bool
    changes: Changes  # all that the detector found in single tracks

    @property
    def episode(self) -> Episode:
        changes = self.alarm.changes
        onset, end = (int(np.quantile(steps[:_MOST_SEEDS], 0.5, method="lower")) for steps in changes[1:3])
        periods, counts = np.unique(self.changes.periods[self.changes.periods > 0], return_counts=True)
        commonest = periods[np.argsort(-counts, kind="stable")[:2]]
        return Episode(onset, end, float(np.median(changes.sizes[:_MOST_SEEDS])), commonest)

    @property
    def on_lineages(self) -> bool:
        """Whether its tracks are lineages, and not hosts."""
        return self.detector.tracks(self.signal)[0] is self.signal.lineages

    def hosts(self, tracks: np.ndarray, onsets: np.ndarray | int, end: int) -> np.ndarray:
        """The hosts behind some tracks, from their onsets up to ``end``."""
        turnover = self.signal.population.turnover
        return (
            turnover.hosts(tracks, np.broadcast_to(onsets, len(tracks)), end)
            if self.on_lineages
            else np.unique(tracks)
        )

    def strength(self, hosts: np.ndarray, size: Size) -> float:
        """The surprise, weighed with the size beside the largest moves that are usual in this metric."""
        signal, share = self.signal, np.median(self.alarm.changes.shares[:_MOST_SEEDS])
        if np.isinf(share):  # It has no size, but a host that is wholly gone matters more than one series.
            prominence = 1 + signal.population.turnover.gone[hosts].sum() / max(len(hosts), 1)
        elif size.before is None or size.after is None:
            prominence = share / signal.restlessness
        else:
            prominence = min(share, 2 * signal.shares(size.before, size.after)) / signal.restlessness
        return float(np.sqrt(min(self.alarm.surprise, _CERTAIN) * max(prominence, 1e-6)))


def find_detections(signal: Signal, leniency: np.ndarray) -> list[Detection]:
    """The alarms of every detector. ``leniency``, one value a step, divides the thresholds."""
    population, detections = signal.population, []
    n_metrics = len(population.fleet.metrics)
    for detector in filter(partial(looks_for, signal.watch), DETECTORS):
        single = Changes.none()
        for tracks in detector.tracks(signal):
            changes = detector.scan(signal, tracks)
            if not len(changes.rows):
                continue
            found = alarms(changes, detector, tracks, n_metrics, leniency, detector.slack(signal))
            if not tracks.pooled:
                single = changes
                if detector.staggers:
                    found += staggered_alarms(changes, n_metrics, leniency, partial(_best_cause, population))
            for alarm in found:
                seeds = population.pools[alarm.changes.rows[0]] if tracks.pooled else alarm.changes.rows
                detections.append(Detection(signal, detector, alarm, seeds, tracks.pooled, single))
    return [each for each in detections if looks_for(signal.watch, each.detector, each.episode.size)]


def _best_cause(population: Population, lineages: np.ndarray) -> tuple[np.ndarray, float]:
    """Which of some lineages have an attribute value that they make up most of, and its p-value."""
    latest = population.turnover.latest
    for cause in population.explainer.explain(latest[lineages], latest).head(1).itertuples():
        if cause.matched > cause.fine:
            return population.explainer.matches(cause.condition)[latest[lineages]], cause.p_value
    return np.zeros(len(lineages), bool), 1.0
