"""Which hosts took part in a change that some of them gave away."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fleetlens.series.contrasts import FAINTEST
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import median
from fleetlens.triage.detectors.base import Changes, Detector, Episode
from fleetlens.triage.population import Signal

_LEAST_SHARE = 0.4  # of the usual size, for a series to have taken part
_FEWEST_AGAINST = 20
_CERTAIN = 8.0  # standard errors

type Suspects = Callable[[np.ndarray], np.ndarray | None]  # from tracks to a mask of those with their cause


class Participants(NamedTuple):
    """Tracks, ascending, and the step at which each changed."""

    rows: np.ndarray
    onsets: np.ndarray


def at_once(
    signal: Signal, detector: Detector, episode: Episode, seeds: np.ndarray, proven: bool, suspects: Suspects
) -> Participants:
    """The tracks that changed as the ``seeds`` did. Seeds that are not ``proven`` are a pool to look in."""
    tracks = detector.tracks(signal)[0]

    def weigh(rows: np.ndarray | None = None) -> np.ndarray:
        parts = tracks.map(
            lambda series, rows: detector.weigh(signal, series, rows, episode), signal.clock.n_steps, rows
        )
        return np.concatenate(parts, axis=1) * [[np.sign(episode.size)], [1], [1]]

    if not proven:
        effects, errors, _ = weigh(evenly(seeds, 64))
        if np.mean(effects > np.maximum(errors, _LEAST_SHARE * abs(episode.size))) < _LEAST_SHARE:
            return Participants(seeds[:0], seeds[:0])
    effects, errors, levels = weigh()
    levels = np.maximum(np.abs(levels), max(signal.floor, 1e-30))
    if signal.watch and signal.watch.share:  # What is much for the seeds may be noise to a busier host.
        least = min(signal.watch.share, median(effects[seeds] / levels[seeds]) / 2)
        effects = np.where(np.abs(effects) < least * levels, 0, effects)
    # Noise is an amount or a share of the level, whichever the series agree on.
    sample = evenly(np.flatnonzero(errors > 0), 4096)
    scale = min(
        (np.ones(len(levels)), levels),
        key=lambda by: np.log(errors[sample] / by[sample]).var() if len(sample) else 0,
    )
    usual = _usual_error(effects / scale, errors / scale) * scale
    scores = effects / np.maximum(np.maximum(errors, usual), 1e-30)
    rows, cause = seeds[effects[seeds] > 0], None
    first = rows
    for last_round in (False, False, True) if len(rows) else ():
        shares = _shares(effects, levels, rows)
        if cause is None and proven:  # Chance members would lower the bar for more of their kind.
            shares /= max(0.7 * np.median(shares[first]), 1)
        if cause is None:
            chosen = _chosen(shares, scores, len(rows), 0)
        else:  # Hosts that share the cause need less evidence of their own, and other hosts need more.
            n_within = int(cause[rows].sum())
            chosen = _chosen(np.where(cause, np.nan, shares), scores, len(rows) - n_within, 2)
            chosen |= _chosen(np.where(cause, shares, np.nan), scores, n_within, 0)
            if 2 * np.count_nonzero(chosen & cause) > np.count_nonzero(cause & np.isfinite(scores)):
                chosen |= cause & (effects > 0) & (shares * (1 + 2.5 / np.maximum(scores, 1e-9)) > 0.8)
        rows = np.flatnonzero(chosen) if chosen.any() else rows
        if cause is None and not last_round:
            cause = suspects(np.union1d(rows, seeds))
    if not proven and np.isin(seeds, rows).mean() < _LEAST_SHARE:
        rows = rows[:0]
    if proven and not np.isin(seeds[:1], rows).all():
        rows = np.union1d(rows, seeds[:1])
    return Participants(rows, np.full(len(rows), episode.onset))


def _usual_error(effects: np.ndarray, errors: np.ndarray) -> float:
    """A floor under every error, or the highest scores would be those whose noise was guessed too low.

    Noise that wanders is larger than its steps suggest, as the series that moved the other way show.
    """
    usual = median(evenly(errors, 4096))
    against = evenly(effects[effects < 0], 4096)
    return float(
        np.clip(-np.quantile(against, 0.1) / 1.645, usual, 4 * usual)
        if len(against) >= _FEWEST_AGAINST
        else usual
    )


def _shares(effects: np.ndarray, levels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each effect over the usual one among ``rows``: as an amount or as a ratio, whichever they agree on."""
    options = [effects / np.median(effects[rows]), effects / levels / np.median(effects[rows] / levels[rows])]
    return min(options, key=lambda shares: round(float(np.abs(np.log(shares[rows])).mean()), 6))


def _chosen(shares: np.ndarray, scores: np.ndarray, n_members: int, margin: float) -> np.ndarray:
    """Those that more likely took part than not, down to where too many have moved as far the other way.

    With a ``margin``, none unless they outnumber those by so many standard deviations.
    """
    moved = np.flatnonzero(np.abs(shares) >= _LEAST_SHARE)
    sizes = np.minimum(np.abs(shares[moved]), 1)
    odds = (sizes - 0.35) * (scores[moved] / sizes) ** 2  # in nats, for a normal error
    likely = odds > max(np.log(np.count_nonzero(~np.isnan(shares)) / (n_members + 1) + 1e-9), 0) + 2
    moved = moved[likely][np.argsort(-odds[likely], kind="stable")]
    gains = np.cumsum(np.where(shares[moved] > 0, 1, -2))
    chosen = np.zeros(len(shares), bool)
    if len(moved) and gains.max() > margin * np.sqrt(gains.argmax() + 1):
        chosen[moved[: gains.argmax() + 1]] = True
    if not margin:  # Load that moved from some hosts to others makes a mirror of its own.
        chosen[moved[np.abs(scores[moved]) > _CERTAIN]] = True
    return chosen & (shares > 0)


def one_by_one(
    signal: Signal,
    detector: Detector,
    episode: Episode,
    members: Participants,
    changes: Changes,
    suspects: Suspects,
) -> Participants:
    """The members, and any tracks that belong with them and changed for good at moments of their own."""

    def alike(changes: Changes, least: float) -> Changes:
        ratios = changes.sizes / episode.size
        similar = (
            (ratios > 0) if detector.independent else (ratios > _LEAST_SHARE) & (ratios < 1 / _LEAST_SHARE)
        )
        found = changes.where(similar & (changes.ends == episode.end) & (changes.scores > least))
        found = found.where(np.argsort(-found.scores, kind="stable"))
        return found.where(np.unique(found.rows, return_index=True)[1])

    others = alike(changes, 1.5 * FAINTEST)
    if len(np.setdiff1d(others.rows, members.rows)) <= len(members.rows) // 4 and not np.ptp(members.onsets):
        return members
    cause = suspects(np.union1d(others.rows, members.rows))
    if cause is not None and 2 * np.count_nonzero(cause[members.rows]) > len(members.rows):
        others = alike(detector.scan(signal, detector.tracks(signal)[0], np.flatnonzero(cause)), FAINTEST)
        if 2 * len(others.rows) < np.count_nonzero(cause):
            return members
        members = Participants(*(column[cause[members.rows]] for column in members))
    else:
        others = _in_quick_succession(alike(changes, 2 * FAINTEST), episode.onset, signal.clock.block)
    rows, first = np.unique(np.append(others.rows, members.rows), return_index=True)
    return Participants(rows, np.append(others.onsets, members.onsets)[first])


def _in_quick_succession(changes: Changes, onset: int, pause: int) -> Changes:
    """The changes that pauses of at most ``pause`` steps link to ``onset``, if those are most of them."""
    moments = np.union1d(changes.onsets, [onset])
    waves = np.cumsum(np.diff(moments, prepend=moments[0]) > pause)
    linked = waves[np.searchsorted(moments, changes.onsets)] == waves[np.searchsorted(moments, onset)]
    return changes.where(linked & (4 * np.count_nonzero(linked) >= 3 * len(linked)))
