"""What every detector takes and gives."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.frames import frame_means
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import median
from fleetlens.triage.kinds import Kind, Shape
from fleetlens.triage.population import Signal
from fleetlens.triage.tracks import Tracks

_UNSCREENED_VALUES = 3_000_000
_SAMPLE = 512


class Changes(NamedTuple):
    """Changes in single series, one entry each."""

    rows: np.ndarray  # among the tracks
    onsets: np.ndarray
    ends: np.ndarray  # the number of steps, if a change goes on
    sizes: np.ndarray  # signed, in a unit of the detector's choice
    scores: np.ndarray  # roughly in standard deviations
    shares: np.ndarray  # the size over the series' level; infinite if any size matters
    periods: np.ndarray  # the interval at which the series does something on schedule, or 0

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.intp), *np.empty((4, 0)))

    @classmethod
    def plain(
        cls, rows: np.ndarray, onsets: np.ndarray, ends: np.ndarray, sizes: np.ndarray, scores: np.ndarray
    ) -> Self:
        """Changes that matter at any size, and have no schedule."""
        return cls(rows, onsets, ends, sizes, scores, np.full(len(rows), np.inf), np.zeros(len(rows)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return (
            parts[0]
            if len(parts) == 1
            else cls._make(map(np.concatenate, zip(cls.none(), *parts, strict=True)))
        )

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in self))


class Episode(NamedTuple):
    """One change that some series share."""

    onset: int
    end: int
    size: float
    periods: np.ndarray  # of the scheduled jobs that could be mistaken for it
    gradual: bool = False


class Detector(ABC):
    """Judges each series against its own past. It sets no threshold: `calibration` does."""

    kinds: ClassVar[tuple[Kind, Kind]] = ("fell", "rose")  # by the sign of the size
    shape: ClassVar[Shape | None] = None  # if not a step or a ramp
    timed: ClassVar[bool] = True  # whether onsets are sharp, so that other moments show what is ordinary
    staggers: ClassVar[bool] = False  # whether hosts may change one after another, as in a rollout
    independent: ClassVar[bool] = False  # whether hosts do this together only for a reason

    def tracks(self, signal: Signal) -> list[Tracks]:
        """What to scan. The first are those that an episode's members are chosen from."""
        return [signal.lineages, signal.pools]

    def slack(self, signal: Signal) -> int:
        """How many steps an onset from `scan` may be off."""
        return 1

    @abstractmethod
    def scan(self, signal: Signal, tracks: Tracks, rows: np.ndarray | None = None) -> Changes:
        """The changes in some tracks, or in any that are worth a close look."""

    @abstractmethod
    def weigh(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> np.ndarray:
        """(3, series): how far each took part in an episode, the standard error of that, and its level."""

    def locate(
        self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode
    ) -> Episode | None:
        """The episode, timed by ``series``, a sample of its ``rows``. None if they do not show it."""
        return episode


def needs_screening(signal: Signal, tracks: Tracks) -> bool:
    """Whether there are too many tracks for a close look at each."""
    return len(tracks.roles) > max(_UNSCREENED_VALUES / signal.clock.n_steps, 4 * _SAMPLE)


def with_sample(suspects: np.ndarray, tracks: Tracks) -> np.ndarray:
    """The rows that a screen picked, and enough others to show what is ordinary or widespread."""
    return np.union1d(suspects, evenly(np.arange(len(tracks.roles)), _SAMPLE))


def others_did_too(signal: Signal, episode: Episode, rows: np.ndarray) -> bool:
    """Whether most other lineages of their roles moved as far around the onset, and were no news for it."""
    roles = signal.lineages.roles
    others = np.isin(roles, roles[rows])
    others[rows] = False
    if episode.gradual:
        width = max((episode.end - episode.onset) // 8, SHORTEST)
        bounds = np.array(
            [episode.onset - width // 2, episode.onset + width // 2 + 1, episode.end - width, episode.end]
        )
    else:
        reach = min(max(signal.clock.block // 3, 2), episode.end - episode.onset - SHORTEST)
        bounds = episode.onset + np.array([-reach - SHORTEST, -reach, reach, reach + SHORTEST])
    bounds = np.maximum(bounds, 0)
    if np.count_nonzero(others) < max(len(rows), 2) or (np.diff(bounds) < 0).any():
        return False

    def move(part: np.ndarray) -> float:
        means = frame_means(signal.lineages.take(evenly(part, 64)), bounds)
        return float(median(means[:, 2:] - means[:, :1]) / episode.size)

    return move(np.flatnonzero(others)) > 0.7 * max(move(rows), 0.5)
