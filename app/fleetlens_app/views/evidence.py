"""The selected hosts in every metric that moved, and one timeline of all that happened."""

from typing import Any

import numpy as np

from fleetlens.analysis.evidence import MOST_METRICS, Evidence, evidence, evidence_for, first_step_shown
from fleetlens.analysis.selection import Selection
from fleetlens.series.pixels import value_range
from fleetlens.series.scale import percentiles
from fleetlens.text.times import moments
from fleetlens_app.rendering import render, spark_band, spark_line
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_POINTS, _TICKS, _LANES_IN_SIGHT = 400, 5, 4


class EvidencePanel:
    """Shares its place with the map and the radii. It is in front for a finding, until the user chooses."""

    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._jobs, self._state = slots, session.jobs, session.fleet
        self._chosen: str | None = None
        self._state.param.watch(self._show, "selection")
        slots.on("lower-tab", self._switch)

    def _switch(self, tab: str) -> None:
        self._chosen = tab
        self._show()

    def _show(self, *events: object) -> None:
        if not (selection := self._state.selection):
            return
        fleet = selection.level.fleet
        tab = (self._chosen or ("evidence" if selection.finding else "map")) if fleet.ordered else "map"
        self._slots.flag(lower=tab)
        self._slots.show("lower_tabs", tab=tab, selection=selection)
        self._slots.show("chronology", **_chronology(selection))
        if tab == "evidence":
            self._jobs.submit(
                "evidence", lambda: _lanes(selection), lambda html: self._slots.fill("evidence", html)
            )
        else:
            self._jobs.drop("evidence")
            self._slots.fill("evidence", "")


def _axis(selection: Selection, first: int) -> dict[str, Any]:
    fleet = selection.level.fleet
    last = len(fleet.times) - 1
    ticks = np.unique(np.linspace(first, last + 1, _TICKS).astype(int).clip(max=last)).tolist()
    return {
        "fleet": fleet,
        "ticks": list(zip(ticks, moments(fleet, ticks), strict=True)),
        "place": lambda step: f"{100 * (min(step, last) - first) / max(last - first, 1):.2f}",
        "at": selection.level.settings.at,
    }


def _chronology(selection: Selection) -> dict[str, Any]:
    listing = selection.listing
    dated = [(rank, each) for rank, each in enumerate(listing.news, 1) if each.onset is not None]
    others = [each.start for each in listing.rollouts] + [*filter(None, [selection.level.settings.at])]
    first = min([first_step_shown(each) for _, each in dated] + others, default=0)
    return {
        "dated": dated,
        "rollouts": listing.rollouts,
        "selected": selection.finding,
        **_axis(selection, first),
    }


def _lanes(selection: Selection) -> str:
    level, finding = selection.level, selection.finding
    found, onset = (evidence_for(finding), finding.onset) if finding else ([], selection.onset)
    # What did not move is evidence too, where there is room for it.
    moved = finding.metrics if finding else []
    others = [
        each for each in dict.fromkeys([*level.settings.metrics, *level.fleet.metrics]) if each not in moved
    ]
    room = max(_LANES_IN_SIGHT - len(found), 0) if finding else MOST_METRICS
    found += [
        evidence(level.fleet, each, selection.rows, selection.peers, onset, finding.end if finding else None)
        for each in others[:room]
    ]
    first = first_step_shown(finding)
    return render(
        "evidence.html",
        lanes=[(each, *_paths(each, first)) for each in found],
        n_more=max(len(moved or others) - len(found), 0),
        selection=selection,
        onset=onset,
        **_axis(selection, first),
    )


def _paths(each: Evidence, first: int) -> list[tuple[str, str]]:
    """The band and the line of the peers, then of the hosts."""
    profiles = np.array([each.peers, each.own])[:, :, first:]
    # One spike of a band's edge may run off the plot, so that the medians stay readable.
    scale = value_range(np.append(profiles[:, 1], percentiles(profiles.reshape(6, -1).T, [0.02, 0.98])))
    return [
        (spark_band(low, high, scale, _POINTS), spark_line(median, scale, _POINTS))
        for low, median, high in profiles
    ]
