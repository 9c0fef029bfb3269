"""Hosts that creep up or down as a leak does, or step one after another as in a rollout.

Neither makes a burst of jumps, so each host's whole course is fitted with a ramp or a step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.bursts import LEAST_SURPRISE, surprise
from fleetlens.triage.categories import Category
from fleetlens.triage.jumps import STRONGEST
from fleetlens.triage.leads import Lead, is_rare, others
from fleetlens.triage.onset import match_twins
from fleetlens.triage.patterns import common_patterns, unit_vectors
from fleetlens.triage.scan import CHUNK_HOSTS, PILOT_SIZE, concatenated, frames_of, units_of
from fleetlens.yading.frames import even_edges

_N_FRAMES = 32
_KNOTS = np.arange(_N_FRAMES - 3)  # A course is level up to one of these frames, then a ramp or a step.
_SINCE_KNOT = np.maximum(np.arange(_N_FRAMES) - _KNOTS[:, None], 0.0)
_RAMPS = unit_vectors(_SINCE_KNOT)
# A cycle that too few hosts share to be a pattern would pass for a step, if it had no course of its own.
_CYCLES = np.sin(2 * np.pi * (np.arange(_N_FRAMES) + np.arange(0, _N_FRAMES // 2, 2)[:, None]) / _N_FRAMES)
_COURSES = unit_vectors(np.vstack([_SINCE_KNOT, np.sign(_SINCE_KNOT), _CYCLES]))
_RAMP, _STEP, _CYCLE = range(3)
_LEAST_NOISE = 0.3  # of the fleet's usual change in one step
# A drift's strength is its size over that of all else that its host does beyond its pattern.
_ALONE = 4.0
_IN_COMPANY = 2.0
_BEYOND_CHANCE = 1.5  # times the strongest drifts the other way


class Fits(NamedTuple):
    """Each host's best course."""

    strengths: np.ndarray  # negative for a fall
    courses: np.ndarray  # rows of the courses that were tried


def find_drifts(values: np.ndarray, categories: Sequence[Category], taken: np.ndarray) -> list[Lead]:
    """The hosts of (hosts, steps), other than those marked ``taken``, that move up, and those down."""
    n_hosts, n_steps = values.shape
    if n_steps < _N_FRAMES or np.count_nonzero(~taken) < 3:
        return []
    edges = even_edges(n_steps, _N_FRAMES)
    strengths, courses = _fit_fleet(values, edges, np.flatnonzero(~taken))
    forms, knots = np.divmod(courses, len(_KNOTS))
    knots += forms == _STEP  # A step shows in the frame after its knot.
    strengths[taken | (forms == _CYCLE)] = 0
    is_ramp = forms == _RAMP
    leads = []
    for kind, rising in (("rose", strengths), ("fell", -strengths)):
        for rows, alike in _moving(rising, is_ramp, categories):
            first, early, middle, late = np.quantile(knots[rows], [0, 0.25, 0.5, 0.75], method="lower")
            gradual = bool(is_ramp[rows].mean() > 0.5)
            together = bool(
                late - early <= (_N_FRAMES // 3 if gradual else 0) and (alike or middle > 2 or late <= 2)
            )
            # Many hosts that have always grown, as disks do, are a normal group.
            if is_rare(len(rows), n_hosts) or (early > 2 and together and 2 * len(rows) <= n_hosts):
                onset = int(edges[middle if together else first])
                peers = match_twins(values, rows, others(n_hosts, rows), max(onset, int(edges[4]))).rows
                strength = min(2 * float(np.median(rising[rows])), STRONGEST)
                leads.append(Lead(kind, rows, peers, strength, onset, together=together, gradual=gradual))
    return leads


def fit_courses(frames: np.ndarray, shapes: np.ndarray, courses: np.ndarray) -> Fits:
    """What one of ``courses`` adds to one of ``shapes`` in fitting each host, by least squares."""
    beyond_shape = courses - (shapes @ courses.T)[:, :, None] * shapes[:, None]
    directions = unit_vectors(beyond_shape.reshape(-1, frames.shape[1]))
    centred = frames - frames.mean(axis=1, keepdims=True, dtype=np.float64)
    by_shape, sizes = (centred @ shapes.T) ** 2, centred @ directions.T
    explained = sizes**2 + by_shape.repeat(len(courses), axis=1)
    best = np.arange(len(frames)), explained.argmax(axis=1)
    gained = np.maximum(explained[best] - by_shape.max(axis=1), 0)
    left = np.maximum(np.einsum("ij,ij->i", centred, centred) - explained[best], 0)
    strengths = np.sqrt(gained / (left + frames.shape[1] * _LEAST_NOISE**2))
    return Fits(strengths * np.sign(sizes[best]), best[1] % len(courses))


def _fit_fleet(values: np.ndarray, edges: np.ndarray, healthy: np.ndarray) -> Fits:
    pilot = values[evenly(healthy, PILOT_SIZE)]
    units = units_of(pilot)
    shapes = _steady_patterns(frames_of(pilot, edges, *units))

    def fit_chunk(rows: slice) -> Fits:
        frames = frames_of(values[rows], edges, *units)
        fits = fit_courses(frames, shapes, _RAMPS[::7])  # A few ramps rule out most hosts.
        some = np.abs(fits.strengths) >= _IN_COMPANY / 4
        fits.strengths[some], fits.courses[some] = fit_courses(frames[some], shapes, _COURSES)
        return fits

    return concatenated(map_chunks(fit_chunk, len(values), CHUNK_HOSTS, "Looking for drifts"))


def _steady_patterns(pilot: np.ndarray) -> np.ndarray:
    """The common shapes, but for those that are a commoner one plus a ramp: they may be a large incident."""
    found = common_patterns(pilot, pilot).shapes
    shapes = found[:2]
    for shape in found[2:, None]:
        if abs(fit_courses(1000 * shape, shapes, _RAMPS).strengths[0]) < _ALONE:  # far above the least noise
            shapes = np.vstack([shapes, shape])
    return shapes


def _moving(
    rising: np.ndarray, is_ramp: np.ndarray, categories: Sequence[Category]
) -> list[tuple[np.ndarray, bool]]:
    """Rows, and whether they share an attribute value: of the value that stands out, and of plain ramps.

    Hosts that wander do so both ways, so those that fall show what chance can do.
    """
    spare = min(len(rising) // 100, 3)  # These may have an incident of their own.
    chance = -np.partition(rising * is_ramp, spare)[spare]
    plain = is_ramp & (rising >= max(_ALONE, _BEYOND_CHANCE * chance))
    suspects = _suspects(rising >= _IN_COMPANY, categories) & (rising >= _IN_COMPANY / 2)
    if plain[~suspects].sum() > suspects.sum():  # The value is only a part of them.
        suspects[:] = False
    sets = (suspects, True), (plain & ~suspects, False)
    return [(np.flatnonzero(mask), alike) for mask, alike in sets if mask.any()]


def _suspects(drifts: np.ndarray, categories: Sequence[Category]) -> np.ndarray:
    """Whether each host has the attribute value that holds the most surprising share of the ``drifts``."""
    suspects, best = np.zeros(len(drifts), bool), LEAST_SURPRISE
    for codes, names in categories if drifts.any() else []:
        sizes, counts = (np.bincount(part, minlength=len(names)) for part in (codes, codes[drifts]))
        surprises = surprise(counts, sizes * drifts.mean(), 2) - np.log(len(names))
        if surprises.max() > best:
            suspects, best = codes == surprises.argmax(), surprises.max()
    return suspects
