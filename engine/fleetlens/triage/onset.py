"""When a selection of hosts departed from its peers.

Each host is set against controls: the peers that were most like it early on. The median gap between hosts and
controls is flat until the departure, whatever cycles they share.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from fleetlens.arrays import Floats
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import LEAST_PAST, SHORTEST
from fleetlens.series.edges import find_edges
from fleetlens.series.frames import frame_means
from fleetlens.series.locating import best_hinge, median_course
from fleetlens.series.sampling import evenly
from fleetlens.triage.tracks import float_rows

_MOST_MEMBERS = 40
_MOST_PEERS = 512
_N_CONTROLS = 3
_LEVEL_WEIGHT = 0.3  # Twins should share a shape above all; a constant gap does no harm.
_CLEAR = 7.0  # standard deviations


def departure(values: Floats, rows: ArrayLike, peers: ArrayLike | None = None) -> int | None:
    """The step at which the hosts ``rows`` of ``values``, (hosts, steps), departed from ``peers``.

    The peers are by default all other hosts. Going silent counts. None if the hosts never clearly
    departed, as when they differ throughout, or again and again.
    """
    rows = np.asarray(rows, np.intp)
    pool = np.delete(np.arange(len(values)), rows) if peers is None else np.asarray(peers, np.intp)
    if not len(rows) or not len(pool) or values.shape[1] < LEAST_PAST + SHORTEST:
        return None
    own = float_rows(values, evenly(rows, _MOST_MEMBERS))
    others = float_rows(values, evenly(pool, _MOST_PEERS))
    if 0 < _last_heard(own) <= _last_heard(others[:: len(others) // _MOST_MEMBERS + 1]) - SHORTEST:
        return _last_heard(own)
    clock = Clock(values.shape[1], values.shape[1])
    onset = _onset(_gap(own, others, max(clock.n_steps // 8, SHORTEST)), clock)
    # More history makes better controls, and a gap that only poor controls left goes away.
    return onset and _onset(_gap(own, others, max(onset - onset // 8, SHORTEST)), clock)


def _last_heard(series: np.ndarray) -> int:
    """The step after the last at which half of the series have a value."""
    return int(np.flatnonzero(np.isfinite(series).mean(axis=0) >= 0.5).max(initial=-1)) + 1


def _gap(own: np.ndarray, others: np.ndarray, until: int) -> np.ndarray:
    """The median over ``own`` of each series less its controls, as matched by the steps before ``until``."""
    bounds = np.unique(np.arange(33) * until // 32)
    frames = [np.nan_to_num(frame_means(series, bounds)) for series in (own, others)]
    levels = [part.mean(axis=1, keepdims=True) for part in frames]
    shapes = (part - (1 - _LEVEL_WEIGHT) * level for part, level in zip(frames, levels, strict=True))
    controls = np.argsort(cdist(*shapes, "cityblock"), axis=1, kind="stable")[:, :_N_CONTROLS]
    usual = median_course((others[controls.T] - levels[1][controls.T]).reshape(controls.shape[1], -1))
    return median_course(own - levels[0] - usual.reshape(own.shape))


def _onset(gap: np.ndarray, clock: Clock) -> int | None:
    """Where a gap has one clear edge, or the foot of a ramp that follows a long calm and never turns back."""
    edges = find_edges(float_rows(gap[None], slice(None)), np.zeros(1), np.zeros(1), clock)
    if edges.scores.max(initial=0) > _CLEAR:
        return int(edges.onsets[edges.scores.argmax()])
    foot, steps = best_hinge(gap), np.flatnonzero(np.isfinite(gap))
    if foot < clock.n_steps / 4 or len(steps) < LEAST_PAST + SHORTEST:
        return None
    ramp = np.maximum(steps - foot, 0) / (clock.n_steps - foot)
    shapes = np.column_stack([ramp, np.ones(len(steps))])
    fit = np.linalg.lstsq(shapes, gap[steps])[0]
    return foot if abs(fit[0]) > 2 * _CLEAR * np.std(gap[steps] - shapes @ fit) else None
