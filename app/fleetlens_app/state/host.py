"""The state of the host view."""

from dataclasses import asdict, replace
from typing import Any

import param

import fleetlens as fl
from fleetlens.anomaly.events import Event
from fleetlens.wording import NO_ORDER
from fleetlens_app.state import regimes as fitting
from fleetlens_app.state.jobs import Jobs
from fleetlens_app.state.notebook import Notebook
from fleetlens_app.state.regimes import Host, Judgement, OpenHost, Regimes, RegimeSettings
from fleetlens_app.state.selection import Selection


class HostState(param.Parameterized):
    host = param.Parameter(default=None, doc="The Host on screen, if any.")
    settings = param.Parameter(default=RegimeSettings(), doc="The RegimeSettings asked for.")
    regimes = param.Parameter(default=None, doc="The Regimes on screen: a fit, or a preview from it.")
    fitted = param.Parameter(default=None, doc="The latest Regimes that are no preview.")
    chosen = param.Parameter(default=None, doc="The Ticc whose K was chosen by CC-WAIC, once it is ready.")
    judgement = param.Parameter(default=None, doc="The Judgement of the latest fit.")
    event = param.Parameter(default=None, doc="The selected one of its events.")

    def __init__(self, jobs: Jobs, notebook: Notebook) -> None:
        super().__init__()
        self._jobs, self._notebook = jobs, notebook
        self._reference: slice | None = None  # as asked for, which the judgement is catching up to
        self._choosing_for: int | None = None  # a window
        self._numbers: list[int] | None = None  # of the regimes, as a link gave them
        self._event_rows: list[int] | None = None  # the start and stop of the event that the user chose

    def open(self, fleet: fl.Fleet, name: str) -> None:
        """Show a host's metrics at once, and its regimes when they are ready."""
        self._start(fitting.one_host(fleet, name))

    def open_group(self, selection: Selection) -> None:
        """Show the regimes that the selected hosts share."""
        self._start(fitting.hosts_end_to_end(selection.level.fleet, selection.rows, selection.title))

    def describe(self) -> dict[str, Any] | None:
        """What is on screen, as plain data for `restore`. With no name, it is the selected hosts."""
        if not self.host:
            return None
        reference = self._reference and [self._reference.start, self._reference.stop]
        settings = self.fitted.settings if self.fitted else self.settings
        return {
            "name": None if self.host.members else self.host.name,
            "settings": asdict(settings),
            "reference": reference,
            "numbers": self.fitted.numbers if self.fitted and not self.fitted.provisional else self._numbers,
            "event": self._event_rows,
        }

    def to_hand_over(self) -> OpenHost | None:
        """The host on screen, unless it could not be fitted."""
        if not (self.fitted or self._jobs.has("regimes")):
            return None
        return OpenHost(self.host, self.settings, self._reference, self.fitted)

    def restore(self, fleet: fl.Fleet, selection: Any, view: dict[str, Any]) -> None:
        self.open_group(selection) if view["name"] is None else self.open(fleet, view["name"])
        self._reference = view["reference"] and slice(*map(int, view["reference"]))
        self._numbers, self._event_rows = (
            list(map(int, given)) if (given := view.get(name)) else None for name in ("numbers", "event")
        )
        self.refit(**view["settings"])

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
        if settings.window != self._choosing_for:
            self._jobs.drop("choice")
            self.chosen = self._choosing_for = None
        chosen, numbers = self.chosen, self._numbers
        self._jobs.submit(
            "regimes",
            lambda: fitting.fit(host, settings, chosen, earlier, numbers),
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
        self._event_rows = [int(event.start), int(event.stop)]
        self.event = event

    def _start(self, host: Host) -> None:
        if not host.fleet.ordered:
            raise ValueError(NO_ORDER)
        self._reset(host)
        self.refit()

    def _reset(self, host: Host | None) -> None:
        self._jobs.drop("regimes", "preview", "choice", "review")
        self._reference = self._choosing_for = self._numbers = self._event_rows = None
        self.param.update(
            host=host,
            settings=RegimeSettings(),
            regimes=None,
            fitted=None,
            chosen=None,
            judgement=None,
            event=None,
        )

    def _settle(self, regimes: Regimes) -> None:
        self._jobs.drop("preview")
        if self.fitted and not self.fitted.provisional:
            self._notebook.carry(self.fitted.keys, regimes.keys)
        self.param.update(regimes=regimes, fitted=regimes, settings=regimes.settings)
        self.judge_against(self._reference)
        if self._choosing_for is None:
            host, automatic = self.host, RegimeSettings(window=regimes.settings.window)
            self._choosing_for = automatic.window
            title = "Choosing the number of regimes"
            self._jobs.submit("choice", lambda: fitting.fit_model(host, automatic), self._adopt, title=title)

    def _adopt(self, chosen: fl.Ticc) -> None:
        self.chosen = chosen
        dragging = self.settings != self.regimes.settings or self.regimes.preview
        if self.settings.n_regimes == "auto" and (not dragging or self._jobs.has("regimes")):
            self.refit()


def _same_event(judgement: Judgement, rows: list[int] | None) -> Event | None:
    """The event that best matches an earlier one's start and stop, or else the worst."""
    events = judgement.review.events
    start, stop = rows or (0, 0)
    near = [event for event in events if event.start < stop and start < event.stop]
    worst = next(iter(events), None)
    return min(near, key=lambda event: abs(event.start - start) + abs(event.stop - stop), default=worst)
