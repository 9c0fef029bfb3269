"""A fleet as the search sees it: roles, lineages and pools, and the series of each in one metric."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from fleetlens.compute import map_threads
from fleetlens.fleet import Fleet
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.edges import FINEST
from fleetlens.series.frames import frame_jitter, frame_means
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.pooling import DEPTH, pooled_courses, scatters
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import median, percentiles
from fleetlens.series.stalls import irregularities
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.roles import roles_of, rows_by_code
from fleetlens.triage.tracks import Tracks, float_rows
from fleetlens.triage.turnover import Turnover

_FEWEST_POOLED = 3
_MOST_VALUES = 256  # of one attribute; with more, its hosts are too few to be worth a pool each
_POOLED_VALUES = 30_000_000  # that are read for the pools of one metric
LEAST_SCATTER = 0.04  # between the levels of hosts that do the same job


class Population:
    """What holds for all metrics of a fleet.

    A pool is the lineages of one role, of one attribute value, or of the whole fleet. Roles come first.
    """

    def __init__(self, fleet: Fleet, explainer: Explainer) -> None:
        self.fleet, self.explainer, self.clock = fleet, explainer, Clock.of(fleet.times)
        self.roles = roles_of(fleet.ids, explainer.categories)
        self.turnover = Turnover(fleet, self.roles.codes, self.clock)
        latest = self.turnover.latest
        self.lineage_roles = self.roles.codes[latest]
        self.pools = self._large(self.lineage_roles)
        self.pool_of_role = np.full(len(self.roles.values), -1)
        self.pool_of_role[[self.lineage_roles[pool[0]] for pool in self.pools]] = range(len(self.pools))
        known = {(len(pool), pool[0], pool[-1]) for pool in self.pools}
        few = [
            found.codes[latest]
            for found in explainer.categories.values()
            if len(found.values) <= _MOST_VALUES
        ]
        for pools in map_threads(self._large, [np.zeros(len(latest), np.uint8), *few]):
            for pool in pools:
                affordable = len(self.pools) * DEPTH * self.clock.n_steps < _POOLED_VALUES
                if affordable and (key := (len(pool), pool[0], pool[-1])) not in known:
                    known.add(key)
                    self.pools.append(pool)
        samples = [
            np.random.default_rng(0).permutation(evenly(pool, DEPTH + DEPTH // 2)) for pool in self.pools
        ]
        self.sampled, self.places = np.unique(
            np.concatenate([np.empty(0, int), *samples]), return_inverse=True
        )
        self.bounds = np.cumsum([0, *map(len, samples)])
        self.probed = evenly(np.arange(len(latest)), 128)
        self.renewed = latest != self.turnover.founders
        self.renewed_shares = np.array([self.renewed[sample].mean() / len(sample) for sample in samples])

    @staticmethod
    def _large(codes: np.ndarray) -> list[np.ndarray]:
        """The lineages of each of the commonest codes."""
        counts = np.bincount(codes)
        large = np.zeros(len(counts), bool)
        large[np.argsort(-counts, kind="stable")[: 4 * _MOST_VALUES]] = True
        return rows_by_code(
            codes.astype(np.min_scalar_type(len(counts))),
            np.flatnonzero((large & (counts >= _FEWEST_POOLED))[codes]),
        )


class Signal:
    """One metric of a population."""

    def __init__(self, population: Population, metric: str) -> None:
        self.population, self.metric, self.clock = population, metric, population.clock
        self.values, self.unit = population.fleet.values(metric), population.fleet.units.get(metric, "")
        take = partial(population.turnover.series, self.values)
        levels = np.abs(frame_means(take(population.probed), np.array([0, self.clock.n_steps]))[:, 0])
        levels = np.sort(levels[np.isfinite(levels)])
        # Where most hosts are at zero, the others show what counts as a little.
        self.level = (
            float(max(levels[len(levels) // 2], levels[-1 - len(levels) // 10] / 10)) if len(levels) else 0.0
        )
        self.watch = population.fleet.watches.get(metric)
        self.level = max(self.level, self.watch.least if self.watch else 0)
        self.floor = FINEST * self.level
        self.scatter = self._scatter(take(population.sampled)) if population.renewed.any() else 0.0
        scatter = np.sqrt(2) * self.scatter
        self.hosts = Tracks(
            partial(float_rows, self.values), population.roles.codes, np.zeros(len(self.values))
        )
        self.lineages = Tracks(take, population.lineage_roles, scatter * population.renewed)
        self.pools = Tracks(
            lambda rows: float_rows(self.courses, rows),
            np.full(len(population.pools), -1),
            scatter * np.sqrt(population.renewed_shares),
        )

    @cached_property
    def courses(self) -> np.ndarray:
        """(pools, steps)."""
        population = self.population
        return pooled_courses(
            self.lineages.take(population.sampled), population.places, population.bounds, True
        )

    @cached_property
    def irregular(self) -> np.ndarray:
        """(3, hosts): which have missing values, repeated values and sudden drops."""
        return np.hstack(self.hosts.map(lambda series, _: irregularities(series), self.clock.n_steps))

    @cached_property
    def reporting(self) -> np.ndarray:
        """Whether each host has this metric at all."""
        gappy = np.flatnonzero(~(reporting := np.isfinite(self.values[:, -1])))
        parts = self.hosts.map(lambda series, _: np.isfinite(series).any(axis=1), self.clock.n_steps, gappy)
        reporting[gappy] = np.concatenate([reporting[:0], *parts])
        return reporting

    @cached_property
    def least_jitter(self) -> float:
        """Noise below this is as good as none. Counts that often repeat would else seem to have none."""
        jitter = frame_jitter(self.lineages.take(self.population.probed), max(self.clock.n_steps // 4, 1))
        return float(np.fmax(0.3 * median(jitter), max(self.floor / 4, 1e-30)))

    @cached_property
    def restlessness(self) -> float:
        """The share of its level by which a series moves within a few steps, at one time in a hundred."""
        series = self.lineages.take(self.population.probed)
        series = nan_for_missing(series)
        shares = self.shares(series[:, :-SHORTEST], series[:, SHORTEST:])
        return float(
            np.fmax(percentiles(evenly(shares.ravel(), 20_000)[:, None], [0.99])[0, 0], LEAST_SCATTER)
        )

    def shares(self, before: Any, after: Any) -> Any:
        """Moves over the lower of their levels, so that halving counts as doubling does, or the fleet's."""
        lower = np.minimum(np.abs(before), np.abs(after), dtype=float)
        return np.abs(after - before) / np.maximum(lower, max(self.level / 2, 1e-30))

    def _scatter(self, sampled: np.ndarray) -> float:
        """How far the hosts of one role lie apart at the start, as a share of their level."""
        levels = frame_means(sampled, np.array([0, min(self.clock.block, self.clock.n_steps)]))
        population, n_roles = self.population, self.population.pool_of_role.max() + 1
        middles, spreads, _ = scatters(
            levels[:, 0].astype(float), population.places, population.bounds[: n_roles + 1]
        )
        shares = spreads / np.maximum(np.abs(middles), max(self.floor, 1e-30))
        return float(np.fmax(median(shares), LEAST_SCATTER))
