"""Hosts that come and go. A lineage is a host and those that replaced it, one after another."""

import numpy as np

from fleetlens.compute import kernel, map_chunks
from fleetlens.fleet import Fleet
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.stalls import lifetimes
from fleetlens.triage.roles import rows_by_code
from fleetlens.triage.tracks import chunk_size, float_rows

_WARM_UP = 10  # minutes
_HANDOVER = 45  # minutes by which a replacement may be early or late


class Turnover:
    """When each host lived, and which one it replaced.

    Attributes
    ----------
    starts, stops : the first step of each host with a value in any metric, and the step after its last.
    settled : the step at which each host's warm-up is over.
    predecessors : the host that each one replaced, or -1.
    retired : whether each host left in the ordinary course of things.
    founders, latest : the first and the last host of each lineage.
    """

    def __init__(self, fleet: Fleet, roles: np.ndarray, clock: Clock) -> None:
        self.starts, self.stops = _lifetimes(fleet)
        self.present = self.stops > 0
        self.new = self.present & (self.starts >= self.starts.min() + SHORTEST - 1)
        self.gone = self.present & (self.stops < clock.n_steps)
        self.settled = self.starts + self.new * max(clock.steps(_WARM_UP), SHORTEST)
        self.predecessors, self.retired = np.full(len(fleet), -1), np.zeros(len(fleet), bool)
        self.transient = np.zeros(len(fleet), bool)  # in a role whose hosts mostly come and go
        self.slack = max(min(clock.steps(_HANDOVER), clock.n_steps // 8), 2 * SHORTEST)
        if self.new.any() and self.gone.any():
            sizes = np.bincount(roles[self.present])
            for rows in rows_by_code(roles, np.flatnonzero(self.new | self.gone)):
                self._match(rows, sizes[roles[rows[0]]], clock.n_steps)
        # Where readiness is watched, a pod that has gone was deleted. It is news only if its whole role has.
        if "ready" in fleet.watches:
            last_stops = np.zeros(roles.max(initial=0) + 1, np.int64)
            np.maximum.at(last_stops, roles, self.stops)
            self.retired |= self.gone & (last_stops[roles] == clock.n_steps)
        self._trace(clock.n_steps)

    def _match(self, rows: np.ndarray, role_size: int, n_steps: int) -> None:
        """Pair the hosts of one role that left with those that came."""
        born, died = rows[self.new[rows]], rows[self.gone[rows]]
        born = born[np.argsort(self.starts[born], kind="stable")]
        died = died[np.argsort(self.stops[died], kind="stable")]
        transient = 2 * np.count_nonzero(self.gone[born]) > role_size
        wait = n_steps if transient else self.slack
        _pair(born, died, self.starts, self.stops, self.slack, wait, self.predecessors)
        if transient:
            life = int(np.median((self.stops - self.starts)[born]))
            self.transient[rows] = True
            self.settled[born] = np.minimum(self.settled[born], self.starts[born] + life // 3)

        def near(steps: np.ndarray) -> np.ndarray:
            return np.subtract(
                *(np.searchsorted(steps, self.stops[died] + side * self.slack) for side in (1, -1))
            )

        replaced = np.isin(died, self.predecessors[born])
        last_out = self.stops[died] > self.stops[rows].max() - SHORTEST  # The whole role went dark.
        scaled_down = 2 * near(self.stops[died[replaced]]) > near(self.stops[died])
        self.retired[died] = replaced | (~last_out if transient else scaled_down)

    def _trace(self, n_steps: int) -> None:
        """Follow each lineage, and note who holds those with a new host at every step."""
        self.founders = np.flatnonzero(self.present & (self.predecessors < 0))
        heirs = np.flatnonzero(self.predecessors >= 0)
        successors = np.full(len(self.starts), -1)
        successors[self.predecessors[heirs]] = heirs
        self.latest = self.founders.copy()
        renewed = np.flatnonzero(self.new[self.founders] | (successors[self.founders] >= 0))
        self._places = np.full(len(self.founders), -1)
        self._places[renewed] = np.arange(len(renewed))
        self._holders = np.full((len(renewed), n_steps), -1, np.int32)
        _follow(renewed, successors, self.settled, self.stops, self.latest, self._holders)

    def series(self, values: np.ndarray, lineages: np.ndarray | slice) -> np.ndarray:
        """(lineages, steps) of one metric, without the hosts' warm-ups and last gasps."""
        if len(self.founders) == len(values) and not len(self._holders):
            return float_rows(values, lineages)
        series, places = np.asarray(values[self.founders[lineages]], np.float32), self._places[lineages]
        holders = self._holders[places[places >= 0]]
        series[places >= 0] = np.where(holders >= 0, values[holders, np.arange(values.shape[1])], np.nan)
        return float_rows(series, slice(None))

    def hosts(self, lineages: np.ndarray, starts: np.ndarray, stop: int) -> np.ndarray:
        """The hosts that held some lineages, each from its step in ``starts`` up to ``stop``."""
        places = self._places[lineages]
        holders, steps = self._holders[places[places >= 0]], np.arange(self._holders.shape[1])
        during = (steps >= starts[places >= 0, None]) & (steps < stop) & (holders >= 0)
        return np.union1d(self.founders[lineages[places < 0]], holders[during])

    def newcomers_at(self, lineages: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """For each lineage, the host that was taking it over at its step in ``onsets``, or -1."""
        places, found = self._places[lineages], np.full(len(lineages), -1)
        holders = self._holders[places[places >= 0]]
        held = (holders >= 0) & (np.arange(holders.shape[1]) >= onsets[places >= 0, None])
        hosts, onsets = holders[np.arange(len(holders)), held.argmax(axis=1)], onsets[places >= 0]
        fresh = (self.starts[hosts] - self.slack // 4 <= onsets) & (onsets <= self.settled[hosts] + SHORTEST)
        found[places >= 0] = np.where(held.any(axis=1) & (self.predecessors[hosts] >= 0) & fresh, hosts, -1)
        return found


def _lifetimes(fleet: Fleet) -> tuple[np.ndarray, np.ndarray]:
    n_steps = len(fleet.times)
    starts, stops = np.full(len(fleet), n_steps), np.zeros(len(fleet), np.int64)
    for metric in fleet.metrics:
        values = fleet.values(metric)
        doubtful = (starts > 0) | (stops < n_steps)
        whole = np.isfinite(values[:, 0]) & np.isfinite(values[:, -1])
        starts[whole], stops[whole] = 0, n_steps
        rows = np.flatnonzero(doubtful & ~whole)

        def extend(chunk: slice, values: np.ndarray = values, rows: np.ndarray = rows) -> None:
            first, stop = lifetimes(float_rows(values, rows[chunk]))
            starts[rows[chunk]] = np.minimum(starts[rows[chunk]], first)
            stops[rows[chunk]] = np.maximum(stops[rows[chunk]], stop)

        map_chunks(extend, len(rows), chunk_size(n_steps))
        if not starts.any() and stops.min() == n_steps:
            break
    return starts, stops


@kernel
def _pair(
    born: np.ndarray,
    died: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    overlap: int,
    wait: int,
    predecessors: np.ndarray,
) -> None:
    """First out, first replaced. A host may come up to ``overlap`` steps early, or ``wait`` steps late."""
    oldest = 0
    for host in born:
        while oldest < len(died) and stops[died[oldest]] < starts[host] - wait:
            oldest += 1
        early = min(overlap, (stops[host] - starts[host]) // 2)
        if oldest < len(died) and starts[died[oldest]] < starts[host] >= stops[died[oldest]] - early:
            predecessors[host] = died[oldest]
            oldest += 1


@kernel
def _follow(
    lineages: np.ndarray,
    successors: np.ndarray,
    settled: np.ndarray,
    stops: np.ndarray,
    latest: np.ndarray,
    holders: np.ndarray,
) -> None:
    for place, lineage in enumerate(lineages):
        host, free = latest[lineage], 0
        while host >= 0:
            latest[lineage], stop, heir = host, stops[host], successors[host]
            if heir >= 0:  # Every handover leaves a gap, by which the search for edges knows it.
                stop = min(stop - 1, settled[heir] - 2)
            holders[place, max(settled[host], free) : max(stop, 0)] = host
            host, free = heir, max(stop, free)
