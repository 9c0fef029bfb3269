"""The state of the host view."""

from dataclasses import replace
from typing import Any

import numpy as np
import param

from fleetlens.analysis import regimes as fitting
from fleetlens.analysis.bookmarks import SavedHost, find_stretch, save_stretch
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.identity import Trace, key_changes, mostly_the_same
from fleetlens.analysis.regimes import Host, Judgement, OpenHost, Regimes, RegimeSettings
from fleetlens.analysis.selection import Selection
from fleetlens.anomaly.events import Event
from fleetlens.ticc import Ticc
from fleetlens_app.cases.format_1 import key_by_row
from fleetlens_app.state.annotations import Annotations
from fleetlens_app.state.jobs import Jobs


class HostState(param.Parameterized):
    host = param.Parameter(default=None, doc="The Host on screen, if any.")
    settings = param.Parameter(default=RegimeSettings(), doc="The RegimeSettings asked for.")
    regimes = param.Parameter(default=None, doc="The Regimes on screen: a fit, or a preview from it.")
    fitted = param.Parameter(default=None, doc="The latest Regimes that are no preview.")
    chosen = param.Parameter(default=None, doc="The Ticc whose K was chosen by CC-WAIC, once it is ready.")
    judgement = param.Parameter(default=None, doc="The Judgement of the latest fit.")
    event = param.Parameter(default=None, doc="The selected one of its events.")
    event_picked = param.Event(doc="The user has asked to see that event.")
    came_from = param.Parameter(
        default=None, doc="The Selection and SavedHost of the group that led to this host."
    )

    def __init__(self, jobs: Jobs, annotations: Annotations) -> None:
        super().__init__()
        self._jobs, self._annotations = jobs, annotations
        self._reference: slice | None = None  # as asked for, which the judgement is catching up to
        self._choosing_for: RegimeSettings | None = None
        self._selection: Selection | None = None  # whose regimes were shown last
        self._traces: tuple[Trace, ...] = ()  # of the latest regimes that were no first guess, or a link's
        self._event_rows: slice | None = None  # of the event that the user chose

    def open(self, analysis: FleetAnalysis, name: str) -> None:
        """Show a host's metrics at once, and its regimes when they are ready."""
        came_from = (self._selection, self.save()) if self.host and self.host.members else None
        self._start(fitting.one_host(analysis, name), came_from)

    def open_group(self, selection: Selection) -> None:
        """Show the regimes that the selected hosts share."""
        self._start(fitting.hosts_end_to_end(selection.level.scope.analysis, selection.rows, selection.title))
        self._selection = selection

    def back_to_group(self) -> None:
        if self.came_from:
            selection, saved = self.came_from
            self.restore(selection.level.scope.analysis, selection, saved)

    def pin(self, metric: str) -> None:
        """Pin a metric, so that it is drawn first and modelled, or unpin it."""
        self.refit(pinned=tuple(sorted({*self.settings.pinned} ^ {metric})))

    def save(self) -> SavedHost | None:
        if not (host := self.host):
            return None
        settings = self.fitted.settings if self.fitted else self.settings
        reference, event = (save_stretch(host.fleet, rows) for rows in (self._reference, self._event_rows))
        return SavedHost(
            None if host.members else host.name,
            settings,
            reference,
            event,
            self._traces,
            self.came_from and self.came_from[1],
        )

    def to_hand_over(self) -> OpenHost | None:
        """The host on screen, unless it could not be fitted."""
        if not (self.fitted or self._jobs.has("regimes")):
            return None
        return OpenHost(self.host, self.settings, self._reference, self.fitted)

    def restore(self, analysis: FleetAnalysis, selection: Any, saved: SavedHost) -> None:
        self.open_group(selection) if saved.name is None else self.open(analysis, saved.name)
        self._reference, self._event_rows = (
            find_stretch(analysis.fleet, each) for each in (saved.reference, saved.event)
        )
        self._traces = saved.regimes
        self.came_from = (selection, saved.group) if saved.group and selection else None
        self.refit(**vars(saved.settings))

    def close(self) -> None:
        self._reset(None)

    def preview(self, **changes: Any) -> None:
        """Follow a slider that is being dragged, from the current fit."""
        if fitted := self.fitted:
            settings = self.settings = replace(self.settings, **changes)
            self._jobs.drop("regimes")
            self._jobs.submit(
                "preview",
                lambda: fitting.preview(fitted, settings),
                lambda regimes: self.param.update(regimes=regimes),
                interrupt=False,
            )

    def refit(self, **changes: Any) -> None:
        """Fit afresh, so that the result depends on the settings alone."""
        host, earlier = self.host, self.fitted
        settings = self.settings = replace(self.settings, **changes)
        if settings.automatic() != self._choosing_for:
            self._jobs.drop("choice")
            self.chosen = self._choosing_for = None
        chosen, traces = self.chosen, self._traces
        self._jobs.submit(
            "regimes",
            lambda: fitting.refit(host, settings, chosen, earlier, traces),
            self._settle,
            title="Finding regimes",
            abandoned=lambda: self._settle(earlier) if earlier else None,
        )

    def judge_against(self, reference: slice | None) -> None:
        """Take some rows as the normal ones or, with None, judge the host against itself."""
        host, fitted = self.host, self.fitted
        if not host or host.members:
            return
        self._reference = reference
        if not fitted:
            return

        def show(judgement: Judgement) -> None:
            self.param.update(judgement=judgement, event=_same_event(judgement, self._event_rows))

        def fall_back() -> None:
            if self.judgement and self.judgement.regimes is fitted:
                self._reference = self.judgement.reference
            elif reference:
                self.judge_against(None)

        self._jobs.submit("review", lambda: fitting.judge(host, fitted, reference), show, abandoned=fall_back)

    def choose_event(self, event: Event) -> None:
        """Select an event, which stays selected through a refit that still finds it."""
        self._event_rows = slice(event.start, event.stop)
        self.param.update(event=event, event_picked=True)

    def _start(self, host: Host, came_from: object = None) -> None:
        self._reset(host, came_from)
        self.refit()

    def _reset(self, host: Host | None, came_from: object = None) -> None:
        self._jobs.drop("regimes", "preview", "choice", "review")
        self._reference = self._choosing_for = self._event_rows = None
        self._traces = ()
        self.param.update(
            host=host,
            came_from=came_from,
            settings=RegimeSettings(),
            regimes=None,
            fitted=None,
            chosen=None,
            judgement=None,
            event=None,
        )

    def _settle(self, regimes: Regimes) -> None:
        self._jobs.drop("preview")
        old_keys = (
            (key_by_row(np.flatnonzero(regimes.labels == label), self.host.name), each.key)
            for label, each in enumerate(regimes.traces)
        )
        self._annotations.migrate(self.host.analysis.digest, old_keys)
        if not regimes.anchor:
            self._annotations.carry(key_changes(self._traces, regimes.traces))
            if first := self.fitted:  # The user may have named the regimes of a first guess.
                pairs = mostly_the_same(regimes.labels, first.labels, len(first.traces)).items()
                self._annotations.carry(
                    (first.traces[old].key, regimes.traces[new].key) for new, old in pairs
                )
        self._traces = self._traces if regimes.provisional else regimes.traces
        self.param.update(regimes=regimes, fitted=regimes, settings=regimes.settings)
        self.judge_against(self._reference)
        if self._choosing_for is None:
            host, automatic = self.host, regimes.settings.automatic()
            self._choosing_for = automatic
            title = "Choosing the number of regimes"
            self._jobs.submit("choice", lambda: fitting.fit_model(host, automatic), self._adopt, title=title)

    def _adopt(self, chosen: Ticc) -> None:
        self.chosen = chosen
        dragging = self.settings != self.regimes.settings or self.regimes.preview
        if self.settings.n_regimes == "auto" and (not dragging or self._jobs.has("regimes")):
            self.refit()


def _same_event(judgement: Judgement, rows: slice | None) -> Event | None:
    """The event that best matches an earlier one's start and stop, or else the worst."""
    events = judgement.review.events
    start, stop = (rows.start, rows.stop) if rows else (0, 0)
    near = [event for event in events if event.start < stop and start < event.stop]
    worst = next(iter(events), None)
    return min(near, key=lambda event: abs(event.start - start) + abs(event.stop - stop), default=worst)
