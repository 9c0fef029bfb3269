"""Gradual changes, told from daily cycles by generalised least squares.

A series' course over 16 frames is taken for a random walk and white noise in equal parts, plus a daily
cycle of unknown phase, plus perhaps a ramp that starts at some frame and goes on to the end.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from fleetlens.compute import kernel

N_COARSE = 16
_FIRST_FRAMES = np.array([0, 3, 5, 7, 9, 11, 13])  # at which a ramp may start
_BRIEFEST = 0.17  # of the range. What levels off sooner is an edge.
_HARMONICS = (1.0, 0.2, 0.05)  # of a daily cycle, in amplitude
_HAMPEL = 4.0
_WITH_ROLE = 0.38
_OF_GAP = 0.02  # the daily cycle in the gap between a series and its role, as a share of the level
NO_ROLES = (np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


class RampModel(NamedTuple):
    """Ramps and daily cycles as moves between coarse frames, in a basis that makes all noise independent."""

    basis: np.ndarray  # (moves, moves), one vector a row
    cycles: np.ndarray  # the variance of each coordinate, for a cycle of amplitude 1
    ramps: np.ndarray  # (ramps, moves), each with a total rise of 1
    starts: np.ndarray  # as shares of the range
    n_straight: int  # the first ramps, which go on to the end


class Courses(NamedTuple):
    """Some series in coarse frames."""

    frames: np.ndarray
    moves: np.ndarray  # without edges, in the basis of the `RampModel`
    levels: np.ndarray
    amplitudes: np.ndarray  # of the daily cycle that is to be expected
    floors: np.ndarray  # the least noise in a move


@lru_cache(maxsize=256)
def ramp_model(days: float, starts: tuple[float, ...] | None = None, may_level_off: bool = True) -> RampModel:
    """The model for a range of so many days, with ramps from ``starts`` or from a few usual ones."""
    times = np.linspace(0, 1, 64 * N_COARSE)

    def moves(curves: np.ndarray) -> np.ndarray:
        return np.diff(curves.reshape(len(curves), N_COARSE, -1).mean(axis=2))

    waves = [
        size * wave(2 * np.pi * cycles * days * times)
        for cycles, size in [*enumerate(_HARMONICS, 1), (1 / 7, _HARMONICS[1])]
        for wave in (np.sin, np.cos)
    ]
    cycles, differences = moves(np.array(waves)), np.diff(np.eye(N_COARSE))
    noise = np.eye(N_COARSE - 1) / 2 + differences.T @ differences / 4
    variances, vectors = eigh(cycles.T @ cycles / 2, noise)
    feet = _FIRST_FRAMES / N_COARSE if starts is None else np.array(starts)
    # A shape that fits badly leaves what looks like noise, so those that level off are finely spaced.
    early = np.arange(N_COARSE) / N_COARSE if starts is None else feet
    tops = np.arange(N_COARSE - 1 if may_level_off else 0) / N_COARSE
    levelling = [(foot, top - foot) for foot in early for top in tops if top - foot > _BRIEFEST]
    n_straight = len(feet)
    feet, lengths = np.array([*zip(feet, 1 - feet, strict=True), *levelling]).T.copy()
    ramps = moves(np.clip((times - feet[:, None]) / lengths[:, None], 0, 1))
    return RampModel(
        np.ascontiguousarray(vectors.T), np.maximum(variances, 0), ramps @ vectors, feet, n_straight
    )


@kernel
def coarsen(
    fine: np.ndarray, moves: np.ndarray, trends: np.ndarray, spreads: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From frames and their `split_moves`: coarse frames, their moves without edges in ``basis``, the level.

    The level is NaN unless the series has a value in every coarse frame.
    """
    count = fine.shape[1]
    frames, coordinates = np.empty((len(fine), N_COARSE)), np.zeros((len(fine), N_COARSE - 1))
    levels, kept, bounds = np.zeros(len(fine)), np.zeros(count), np.arange(N_COARSE + 1) * count // N_COARSE
    ordinary = np.zeros(count)
    for row in range(len(fine)):
        _drop_edges(moves[row], trends[row], _HAMPEL * spreads[row], kept, ordinary)
        height = last = 0.0
        for frame in range(N_COARSE):
            total = raw = n_known = 0.0
            for index in range(bounds[frame], bounds[frame + 1]):
                height += kept[index]
                total += height
                if np.isfinite(fine[row, index]):
                    raw, n_known = raw + fine[row, index], n_known + 1
            mean, frames[row, frame] = total / (bounds[frame + 1] - bounds[frame]), raw / n_known
            levels[row] += abs(frames[row, frame]) / N_COARSE
            if frame:
                move = (mean - last) * 2 * count / (N_COARSE * (bounds[frame + 1] - bounds[frame - 1]))
                for axis in range(N_COARSE - 1):
                    coordinates[row, axis] += basis[axis, frame - 1] * move
            last = mean
    return frames, coordinates, levels


@kernel
def _drop_edges(
    moves: np.ndarray, trends: np.ndarray, limit: float, kept: np.ndarray, ordinary: np.ndarray
) -> None:
    """Fill ``kept``, from its second place on, with the moves; an edge gets the mean of those around it."""
    last, jump = 0.0, moves[0] - trends[0]
    for index in range(len(moves)):
        following = moves[index + 1] - trends[index + 1] if index + 1 < len(moves) else 0.0
        spilt = last + following  # An edge within a frame spills into the next move or the last.
        edge = abs(jump) > limit or (abs(spilt) > limit and spilt * jump > 0)
        kept[index + 1], ordinary[index + 1], last, jump = moves[index], not edge, jump, following
    for index in range(1, len(kept)):
        if not ordinary[index]:
            total = number = 0.0
            for near in range(max(index - 4, 1), min(index + 5, len(kept))):
                total, number = total + kept[near] * ordinary[near], number + ordinary[near]
            kept[index] = total / max(number, 1)


@kernel
def references(
    courses: Courses, rows: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, moves and scatter of the calm part of each role, ``rows[bounds[i] : bounds[i + 1]]``.

    That is its middle half by total rise, unless it falls into two clear parts: then the one that moved less.
    """
    n_roles = len(bounds) - 1
    frames = np.zeros((n_roles, N_COARSE))
    moves = np.zeros((n_roles, N_COARSE - 1))
    scatters = np.zeros(n_roles)
    members, rises = np.empty(len(rows), np.int64), np.empty(len(rows))
    for role in range(n_roles):
        count = 0
        for row in rows[bounds[role] : bounds[role + 1]]:
            if not np.isnan(courses.levels[row]):
                rise, place, count = courses.frames[row, -1] - courses.frames[row, 0], count, count + 1
                while place and rises[place - 1] > rise:
                    rises[place], members[place], place = rises[place - 1], members[place - 1], place - 1
                rises[place], members[place] = rise, row
        first, stop, scatters[role] = _calm_part(rises[:count]) if count else (0, 0, np.inf)
        for row in members[first:stop]:
            for frame in range(N_COARSE):
                frames[role, frame] += courses.frames[row, frame] / (stop - first)
            for axis in range(N_COARSE - 1):
                moves[role, axis] += courses.moves[row, axis] / (stop - first)
    return frames, moves, scatters


@kernel
def _calm_part(rises: np.ndarray) -> tuple[int, int, float]:
    """A stretch of ascending ``rises``, and their deviation within it."""
    count, cut = len(rises), 1
    for place in range(1, count):
        cut = place if rises[place] - rises[place - 1] > rises[cut] - rises[cut - 1] else cut
    if count > 2:
        width = max(rises[cut - 1] - rises[0], rises[-1] - rises[cut])
        if rises[cut] - rises[cut - 1] > 1.5 * width:
            return (0, cut, width / 4) if abs(rises[cut - 1]) < abs(rises[cut]) else (cut, count, width / 4)
    trim = (count + 1) // 4
    return trim, count - trim, (rises[count - 1 - trim] - rises[trim]) / 1.35


@kernel
def fit_ramps(
    courses: Courses, roles: tuple[np.ndarray, ...], places: np.ndarray, model: RampModel
) -> np.ndarray:
    """(4, series): the rise of the ramp that fits best, its standard error, the level, and the ramp's start.

    A series that leaves the course of its role, which is row ``places[i]`` of the `references` unless -1,
    needs only `_WITH_ROLE` of the evidence. The rise is no more than the raw frames bear out.
    """
    frames, moves, levels, amplitudes, floors = courses
    role_frames, role_moves, scatters = roles
    found, weights, gaps = np.full((4, len(levels)), np.nan), np.empty(N_COARSE - 1), np.empty(N_COARSE - 1)
    families = ((0, model.n_straight, 2.0), (model.n_straight, len(model.ramps), 1.0))
    for row in range(len(places)):
        place = places[row]
        if np.isnan(levels[row]):
            continue
        # A cycle may hide half of a ramp that goes on. One that levelled off must show in full.
        for first, stop, hidden in families:
            if first and (first == stop or abs(frames[row, -1] - frames[row, 0]) < amplitudes[row]):
                continue
            ramps = model.ramps[first:stop]
            size, error, ramp = _fit(moves[row], amplitudes[row], floors[row], model.cycles, ramps, weights)
            start = model.starts[first + ramp]
            sign, foot = np.sign(size), min(int(start * N_COARSE), N_COARSE - 2)
            if place >= 0 and abs(size) > error:
                for index in range(len(gaps)):
                    gaps[index] = moves[row, index] - role_moves[place, index]
                apart, doubt, _ = _fit(gaps, _OF_GAP * levels[row], floors[row], model.cycles, ramps, weights)
                shown = (
                    frames[row, -1] - role_frames[place, -1] - frames[row, foot] + role_frames[place, foot]
                )
                by_role = (
                    abs(size) * max(doubt, scatters[place]) / max(min(sign * apart, 1.2 * sign * shown), 0.0)
                )
                error = min(max(by_role, error * _WITH_ROLE), error)
            from_foot = frames[row, -1] - frames[row, foot]
            from_past = frames[row, -1] - frames[row, : foot + 1].mean()
            rise = max(min(abs(size), hidden * sign * from_foot, 1.5 * hidden * sign * from_past), 0)
            if not first or rise / error > abs(found[0, row]) / found[1, row]:
                found[0, row], found[1, row], found[2, row], found[3, row] = (
                    sign * rise,
                    error,
                    levels[row],
                    start,
                )
    return found


@kernel
def _fit(
    moves: np.ndarray,
    amplitude: float,
    floor: float,
    cycles: np.ndarray,
    ramps: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, float, int]:
    """The rise of the best of ``ramps``, its standard error, and its row."""
    noise = used = least = max(floor**2, 1e-60)
    swing, best, size, best_norm = amplitude**2, 0, 0.0, 1.0
    for _ in range(3):  # The noise and the swing set the weights, and the fit gives both.
        squares = freedom = 0.0
        for index in range(len(cycles)):
            weights[index] = noise / (noise + swing * cycles[index])
            squares += weights[index] * moves[index] ** 2
            freedom += weights[index]
        gain = -1.0
        for ramp in range(len(ramps)):
            product = norm = 0.0
            for index in range(len(cycles)):
                product += weights[index] * ramps[ramp, index] * moves[index]
                norm += weights[index] * ramps[ramp, index] ** 2
            if product**2 > gain * norm:
                best, gain, size, best_norm = ramp, product**2 / norm, product / norm, norm
        # The two last coordinates hold most of a cycle.
        left = (moves[-1] - size * ramps[best, -1]) ** 2 + (moves[-2] - size * ramps[best, -2]) ** 2
        wider = left / (cycles[-1] + cycles[-2])
        used = noise
        noise = max((squares - gain) / max(freedom - 2, 1), least)
        if wider <= swing and noise == used:
            break
        swing = max(swing, wider)
    return size, np.sqrt(max(noise, used) / best_norm), best
