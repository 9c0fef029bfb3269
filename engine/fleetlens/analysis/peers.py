"""The hosts that do the same job as one host, and whether they did what it did."""

from functools import cache, partial

import numpy as np

from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.anomaly.events import Event
from fleetlens.fleet import Fleet
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.profiles import Profile, profile_of
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import percentiles, spreads
from fleetlens.text.numbers import percent

_FEWEST, _MOST, _MOST_CELLS = 10, 200, 500_000
_LEAST_MOVE = 3  # deviations
_WORTH_SAYING = 0.02  # of the peers


class Peers:
    """A sample of the other hosts of a host's role."""

    def __init__(self, analysis: FleetAnalysis, name: str) -> None:
        self._fleet, self._row, codes = analysis.fleet, analysis.fleet.row(name), analysis.roles.codes
        alike = np.flatnonzero(codes == codes[self._row])
        most = int(np.clip(_MOST_CELLS // len(self._fleet.times), _FEWEST, _MOST))
        self.rows, self.count = evenly(alike[alike != self._row], most), len(alike) - 1
        self.band = cache(partial(_band, self._fleet, self.rows))

    def share_in(self, event: Event) -> float:
        """Of the peers, those whose leading metric did at least half of what the host's did in ``event``."""
        if not self.count:
            return 0.0
        series = nan_for_missing(self._fleet.values(event.contributions.index[0])[[self._row, *self.rows]])
        during = series[:, event.start : event.stop]
        outside = np.delete(series, slice(event.start, event.stop), axis=1).T
        if event.kind == "silent":
            same = np.isnan(during).all(axis=1) & ~np.isnan(series[:, event.start - 1])
        elif event.kind == "frozen":
            same = (np.ptp(during, axis=1) == 0) & (series[:, max(event.start - 2, 0)] != during[:, 0])
        elif len(outside):
            usual = percentiles(outside, [0.5])[0]
            moves = percentiles(during.T, [0.5])[0] - usual
            same = (abs(moves) > _LEAST_MOVE * spreads(outside - usual)) & (
                2 * moves * moves[0] >= moves[0] ** 2
            )
        else:
            return 0.0
        return float(same[0] * same[1:].mean())

    def in_view_of(self, events: list[Event]) -> list[Event]:
        """The same, each saying if peers did likewise. What most of them did comes last."""
        shares = [self.share_in(event) for event in events]
        ranked = sorted(zip(shares, events, strict=True), key=lambda pair: pair[0] > 0.5)
        return [_told(event, share) if share >= _WORTH_SAYING else event for share, event in ranked]


def _band(fleet: Fleet, rows: np.ndarray, metric: str) -> Profile:
    return profile_of(nan_for_missing(fleet.values(metric)[rows]))


def _told(event: Event, share: float) -> Event:
    # What a whole role does together is a routine of that role, and neither rare nor new.
    sentence = event.sentence.partition(": ")[2] if share > 0.5 and "regime" in event.kind else event.sentence
    return event._replace(sentence=f"{sentence}; {percent(share)} of its peers did the same")
