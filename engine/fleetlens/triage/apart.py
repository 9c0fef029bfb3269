"""Hosts that have always run apart from the others of their role, and so have no past to be judged by."""

import numpy as np
import pandas as pd

from fleetlens.series.pooling import offsets_from, pooled_courses, scatters
from fleetlens.series.sampling import evenly
from fleetlens.triage.categories import PLACES
from fleetlens.triage.kinds import Kind
from fleetlens.triage.population import LEAST_SCATTER, Population, Signal
from fleetlens.triage.roles import rows_by_code
from fleetlens.triage.sizes import Size
from fleetlens.triage.symptoms import Symptom

RARE = 0.04
_FEWEST_PEERS = 5
_WIDEST_SCATTER = 0.25  # of the level; hosts that differ more do different jobs
_SUSPECT = 3.0  # scatters
_LARGEST_PLACE = 0.35  # of the fleet


def is_rare(n_rows: int, n_hosts: int) -> bool:
    """Whether so few hosts cannot be a normal group, as two or three in a small fleet cannot."""
    return n_rows <= max(RARE * n_hosts, min(n_hosts // 5, 3), 1)


class RoleComparison:
    """Sets every host beside the others of its role that lived at the same time."""

    def __init__(self, population: Population) -> None:
        self._population, self._certain = population, 5.5 + np.log(len(population.fleet)) / 2  # scatters
        self._pools = population.pool_of_role[population.roles.codes]
        pooled = np.flatnonzero(population.turnover.present & (self._pools >= 0))
        samples = [evenly(rows, 512) for rows in rows_by_code(self._pools, pooled)]
        self._sampled = np.concatenate([pooled[:0], *samples])
        self._bounds = np.cumsum([0, *map(len, samples)])

    def symptoms(self, signal: Signal, sensitivity: float) -> list[Symptom]:
        """The rare or explained hosts that run high, and those that run low."""
        if len(self._sampled) < _FEWEST_PEERS:
            return []
        scores, kept, offsets, levels, _ = self._scores(signal)
        found = (
            self._symptom(signal, sign * sensitivity * scores, sign * kept > 0, offsets, levels)
            for sign in (1, -1)
        )
        return [
            symptom
            for symptom in found
            if symptom and (_never_normal(signal) or self._among_alike(symptom.rows))
        ]

    def _scores(self, signal: Signal) -> tuple[np.ndarray, ...]:
        """By host: the offset in scatters, the side that it keeps to, the offset, the level, the scatter."""
        population, turnover, pools = self._population, self._population.turnover, np.maximum(self._pools, 0)
        courses = signal.courses
        if (
            turnover.new.any()
        ):  # Centred on their means, lineages with a worse host at the end would start too low.
            sampled = signal.lineages.take(population.sampled)
            courses = pooled_courses(
                sampled, population.places, population.bounds[: len(self._bounds)], False
            )
        if turnover.transient.any():  # A few short-lived hosts make a ragged course.
            window = pd.DataFrame(courses.T).rolling(4 * signal.clock.block, min_periods=1, center=True)
            courses = np.ascontiguousarray(window.median().T, np.float32)

        def compare(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return offsets_from(series, courses, pools[rows], turnover.settled[rows], turnover.stops[rows])

        offsets, kept, levels = np.hstack(signal.hosts.map(compare, signal.clock.n_steps))
        levels = np.maximum(levels, max(signal.floor, 1e-30))
        middles, shares, counts = scatters(offsets / levels, self._sampled, self._bounds)
        shares = np.append(np.where(counts >= _FEWEST_PEERS, shares * (1 + 4 / counts), np.nan), np.nan)[
            self._pools
        ]
        shares = np.fmin(shares, np.where(turnover.transient & ~np.isnan(shares), signal.scatter, np.nan))
        usual = middles[pools] * levels
        scatter = np.maximum(np.maximum(shares, LEAST_SCATTER) * levels, LEAST_SCATTER * signal.level)
        return (offsets - usual) / scatter, kept - (offsets + usual) / 2, offsets, levels, shares

    def _among_alike(self, rows: np.ndarray) -> bool:
        """Whether the hosts' roles hold together in most metrics, as a set of different services does not."""
        population = self._population
        metrics = population.fleet.metrics[:: len(population.fleet.metrics) // 8 + 1]
        shares = np.array([self._scores(Signal(population, metric))[4][rows[0]] for metric in metrics])
        shares = shares[~np.isnan(shares)]
        return bool(len(shares)) and bool(np.median(shares) <= _WIDEST_SCATTER)

    def _symptom(
        self, signal: Signal, scores: np.ndarray, kept: np.ndarray, offsets: np.ndarray, levels: np.ndarray
    ) -> Symptom | None:
        turnover, n_steps = self._population.turnover, signal.clock.n_steps
        suspects = np.flatnonzero((scores > _SUSPECT) & kept)
        if np.sum(scores[suspects] ** 2) < self._certain**2:
            return None
        explained = self._explained(suspects, scores)
        rows = explained if len(explained) else self._isolated(suspects, scores, _never_normal(signal))
        if not len(rows):
            return None
        strength = float(np.median(scores[rows]) * np.sqrt(np.clip(len(explained), 1, 4)) / self._certain)
        size = Size(
            float(np.median(levels[rows])), float(np.median(levels[rows] + offsets[rows])), lasts=True
        )
        symptom = Symptom("apart", signal.metric, rows, strength, shape="newcomers", size=size, precedence=-1)
        transient = turnover.transient[rows].any()
        onset = int(turnover.starts[rows].min())
        end = int(turnover.stops[rows].max())
        if not turnover.new[rows].all() or onset < signal.clock.block:
            return symptom if transient else symptom._replace(shape="level", precedence=np.inf)
        over = n_steps - end > transient * np.median((turnover.stops - turnover.starts)[rows])
        kind: Kind = "rose" if np.median(offsets[rows]) > 0 else "fell"
        among = np.flatnonzero((turnover.stops > onset) & (turnover.starts < end))
        return symptom._replace(kind=kind, onset=onset, end=end if over else None, among=among)

    def _isolated(self, suspects: np.ndarray, scores: np.ndarray, many: bool) -> np.ndarray:
        """The few long-lived hosts that are far out, if a gap parts them from the rest of their roles."""
        turnover, roles = self._population.turnover, self._population.roles.codes
        lasting = 2 * (turnover.stops - turnover.starts) > self._population.clock.n_steps
        lasting |= ~turnover.gone & ~turnover.transient
        certain = suspects[(scores[suspects] > self._certain) & lasting[suspects]]
        if not len(certain):
            return certain
        rows = suspects[scores[suspects] > 0.7 * scores[certain].min()]
        peers = np.setdiff1d(np.flatnonzero(np.isin(roles, roles[rows])), rows, assume_unique=True)
        parted = np.nanmax(scores[peers], initial=0) <= 0.6 * scores[rows].min()
        few = is_rare(len(rows), len(rows) + len(peers)) or (many and 2 * len(rows) <= len(peers))
        return rows if parted and few else rows[:0]

    def _explained(self, suspects: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The hosts of a place, or of a new attribute value, of which most have been apart for a time."""
        explainer, turnover, none = self._population.explainer, self._population.turnover, suspects[:0]
        since = np.isfinite(scores) & (turnover.stops > np.quantile(turnover.starts[suspects], 0.1))
        causes = explainer.explain(suspects, np.flatnonzero(since))
        if causes.empty or 2 * causes["matched"][0] < np.count_nonzero(scores[suspects] > _SUSPECT + 1):
            return none
        cause = causes["condition"][0]
        holds = np.flatnonzero(explainer.matches(cause) & np.isfinite(scores))
        placed = any(str(name).lower() in PLACES for name in cause)
        if (
            turnover.new[holds].all() and not placed
        ):  # A new value moves the middle of its role as it spreads.
            return holds if np.mean(scores[holds] > 0) > 0.75 and len(holds) > 2 else none
        holds = holds[np.argsort(turnover.starts[holds], kind="stable")]
        apart = scores[holds] > np.median(scores[np.intersect1d(suspects, holds)]) / 3
        during = _best_run(np.where(apart, 1, -1)) if turnover.new[holds].mean() > 0.5 else slice(None)
        rows = np.sort(holds[during][apart[during]])
        rare = is_rare(len(rows), len(scores)) and not turnover.transient[rows].any()
        news = rare or (placed and len(holds) <= _LARGEST_PLACE * len(scores))
        return rows if news and apart[during].mean() > 0.6 and len(rows) > 1 else none


def _never_normal(signal: Signal) -> bool:
    return bool(signal.watch and signal.watch.never_normal)


def _best_run(gains: np.ndarray) -> slice:
    """The stretch with the largest sum."""
    totals = np.append(0, np.cumsum(gains))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(stop - int(totals[stop::-1].argmin()), stop)
