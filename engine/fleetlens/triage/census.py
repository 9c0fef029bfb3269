"""Once a change is known, the hosts that took part in it: a sharper test than the search that found it."""

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.jumps import median_of_three
from fleetlens.triage.leads import others
from fleetlens.triage.onset import Excursion, likeness
from fleetlens.triage.scan import frames_of, units_of

_MOST_PEERS = 288
_TRIAL_SIZE = 512
_CHUNK_HOSTS = 4096
_N_FRAMES = 15


def census(values: np.ndarray, rows: np.ndarray, change: Excursion) -> np.ndarray | None:
    """The hosts that moved as ``rows`` did; None if the fleet is too restless for one threshold to tell.

    Each host's move is taken net of its twins'. Hosts that moved the other way show what chance can do.
    """
    peers = evenly(others(len(values), rows), _MOST_PEERS)
    if len(peers) < 9:
        return None
    start, stop = change.start, change.stop
    lately = max(start - 3 * (stop - start), start - start // 4 - 1, 0)
    count = min(_N_FRAMES, lately)
    edges = np.unique([*np.arange(count) * lately // max(count, 1), lately, start, stop])
    units = units_of(values[evenly(peers, 32), max(start - 256, 0) : start])

    def measure(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames = frames_of(series, edges, *units)
        return likeness(frames[:, :-1]), (frames[:, -1] - frames[:, -2]) * np.sign(change.size)

    peers = peers[: len(peers) // 3 * 3]
    histories, usual = measure(values[peers])
    lengths = (histories**2).sum(axis=1)

    def net_moves(series: np.ndarray, hosts: np.ndarray) -> np.ndarray:
        history, moves = measure(series)
        expected = []
        for third in (slice(first, None, 3) for first in range(3)):  # one twin from each third
            distances = history @ (-2 * histories[third].T)
            distances += lengths[third]
            among = np.flatnonzero(np.isin(hosts, peers[third]))
            distances[among, np.searchsorted(peers[third], hosts[among])] = np.inf
            expected.append(usual[third][distances.argmin(axis=1)])
        return moves - median_of_three(*expected)

    members, trial = evenly(rows, _TRIAL_SIZE), evenly(others(len(values), rows), _TRIAL_SIZE)
    size = np.median(net_moves(values[members], members))
    if size <= 0 or np.quantile(np.abs(net_moves(values[trial], trial)), 0.9) > size / 3:
        return None

    def count_chunk(chunk: slice) -> np.ndarray:
        """Net moves, or 0 where no twin could leave half the size. That spares matching most hosts."""
        moves = np.diff(frames_of(values[chunk], edges[-3:], *units))[:, 0] * np.sign(change.size)
        far = np.maximum(moves - usual.min(), usual.max() - moves) > size / 2
        hosts = chunk.start + np.flatnonzero(far)
        net = np.zeros(len(moves))
        net[far] = net_moves(values[chunk if far.all() else hosts], hosts)
        return net

    moves = np.concatenate(map_chunks(count_chunk, len(values), _CHUNK_HOSTS))
    moves[rows] = np.concatenate(
        map_chunks(lambda part: net_moves(values[rows[part]], rows[part]), len(rows), _CHUNK_HOSTS)
    )
    allowed = len(rows) // 20
    threshold = max(size / 2, -np.partition(moves, allowed)[allowed])
    kept = rows[moves[rows] > size / 4]
    return np.union1d(kept, np.flatnonzero(moves > threshold)) if threshold < size else kept
