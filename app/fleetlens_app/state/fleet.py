"""The state of the fleet view."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import param

from fleetlens.triage.tracks import STAGE
from fleetlens_app.state import expected
from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.jobs import Jobs
from fleetlens_app.state.level import Level, Settings, group, whole_fleet
from fleetlens_app.state.notebook import Notebook
from fleetlens_app.state.selection import (
    ByExplanation,
    ByFinding,
    ByGroup,
    ByValue,
    Pick,
    Selection,
    narrow,
    select,
)

_LANES = {"select", "drill", "group"}
_GROUPING = "Grouping hosts"


class FleetState(param.Parameterized):
    level = param.Parameter(default=None, doc="The Level on screen.")
    selection = param.Parameter(default=None, doc="The Selection within it.")
    settings = param.Parameter(default=None, doc="The Settings asked for, which the level is catching up to.")

    def __init__(self, jobs: Jobs, notebook: Notebook) -> None:
        super().__init__()
        self._jobs, self._notebook = jobs, notebook
        self._queued: list[Callable[[], None]] = []  # for the selection or level that is on its way

    def show(self, selection: Selection | None) -> None:
        """Put a selection, and its level, on screen in place of anything under way."""
        self._stop()
        level = selection and selection.level
        if selection:
            self._notebook.migrate(selection.level.scope.dataset, _host_sets(selection))
        if (
            level
            and self.level
            and level.scope is self.level.scope
            and level.settings.metric == self.level.settings.metric
        ):
            self._notebook.carry(self.level.keys, level.keys)
        # Watchers run in this order: views set their axes by the level, then draw the selection.
        changes = {} if level is self.level else {"level": level, "settings": level and level.settings}
        self.param.update(**changes, selection=selection)

    def regroup(self, **changes: Any) -> None:
        """Group the same hosts, or those that are on their way, with some settings changed."""
        level, selection = self.level, self.selection
        recut = changes.keys() <= {"detail", "radii"}
        settings = self.settings = replace(self.settings if recut else self.settings.uncut(), **changes)
        if self._jobs.has("select") or self._jobs.has("drill"):
            self._queued.append(lambda: self.regroup(**changes))
            return

        def work() -> Selection:
            regrouped = group(level.scope, settings, level)
            return select(regrouped, _same_pick(selection.pick, level, regrouped))

        self._go("group", work, _GROUPING)

    def drill(self, pick: Pick) -> None:
        """Group only the picked hosts."""
        level, settings = self.level, self.settings.uncut()
        self._go("drill", lambda: select(group(narrow(level, pick), settings)), _GROUPING)

    def show_finding(self, rank: int) -> None:
        level = self.level
        self._go("select", lambda: first_selection(level.scope.dataset, level.settings, rank), _GROUPING)

    def ask(self, **changes: Any) -> None:
        """Look again, with another alert's time or sensitivity, and show the first finding."""
        dataset = self.level.scope.dataset
        settings = self.settings = replace(self.settings, **changes)
        self._go("select", lambda: first_selection(dataset, settings), STAGE)

    def expect(self, identity: str, author: str) -> None:
        """Mark a listed finding as expected."""
        for finding in self.selection.listing.news.values():
            if finding.id == identity:
                self._change_marks(identity, partial(expected.mark, self.level.fleet, finding, author))

    def unexpect(self, identity: str) -> None:
        folded = self.selection.listing.expected.values()
        marks = [mark for finding, marks in folded if finding.id == identity for mark in marks]
        self._change_marks(identity, lambda: expected.unmark(marks))

    def _change_marks(self, identity: str, change: Callable[[], object]) -> None:
        def relist(_: object) -> None:
            if self.level and not any(map(self._jobs.has, _LANES)):
                self.ask() if self.selection.is_finding else self.select(self.selection.pick)

        self._jobs.submit(f"mark {identity}", change, relist)  # in a lane that no later click cancels

    def climb(self, depth: int) -> None:
        """Go back up to a level of the path."""
        if depth + 1 < len(path := self.level.path):
            level, came_from = path[depth], path[depth + 1].scope.pick
            self._go("select", lambda: select(level, came_from))

    def select(self, pick: Pick) -> None:
        level, settings = self.level, self.settings
        self._go("select", lambda: select(level, pick))
        if settings != level.settings:
            self.regroup(**vars(settings))

    def with_selection(self, action: Callable[[Selection], None]) -> None:
        """Act on the hosts that were selected last, though they may not be on screen yet."""
        if self._jobs.has("select"):
            self._queued.append(lambda: action(self.selection))
        else:
            action(self.selection)

    def stay(self) -> None:
        """Keep what is on screen, and give up anything under way."""
        self._stop()
        self.settings = self.level and self.level.settings

    def _go(self, lane: str, work: Callable[[], Selection], title: str | None = None) -> None:
        self._queued = []
        self._jobs.submit(lane, work, self._arrive, title=title, abandoned=self.stay)
        self._jobs.drop(*_LANES - {lane})

    def _arrive(self, selection: Selection) -> None:
        queued = self._queued
        self.show(selection)
        for action in queued:
            action()

    def _stop(self) -> None:
        self._queued = []
        self._jobs.drop(*_LANES)


def first_selection(dataset: Dataset, asked: Settings | None = None, rank: int | None = None) -> Selection:
    """The whole fleet with a finding selected, grouped by the metric that shows it. By default, the first."""
    asked = asked or Settings(dataset.fleet.metrics[0])
    findings = dataset.examine(*asked.question).findings
    if rank is None:
        rank = next(iter(expected.listing(dataset.fleet, findings).news), None)
    metric = asked.metric if rank is None else findings[rank].metric
    settings = Settings(metric, window=asked.window, at=asked.at, sensitivity=asked.sensitivity)
    return select(group(whole_fleet(dataset), settings), None if rank is None else ByFinding(rank))


def _host_sets(selection: Selection) -> Iterator[np.ndarray]:
    """Every set of hosts whose name a selection's screen and exports can show."""
    level = selection.level
    yield selection.rows
    yield from (finding.rows for finding in level.examination.findings)
    yield from (step.scope.rows for step in level.path)
    yield from (level.scope.rows[level.model.labels_ == label] for label in level.groups)


def _same_pick(pick: Pick, earlier: Level, level: Level) -> Pick | None:
    """What was picked, in a new grouping of the same hosts, if it is still there."""
    if isinstance(pick, ByExplanation):  # a group that is cut anew has other explanations
        explained = _same_pick(pick.of, earlier, level)
        return explained if isinstance(explained, ByGroup | None) else replace(pick, of=explained)
    if isinstance(pick, ByFinding):  # another stretch has other findings
        identity, findings = earlier.examination.findings[pick.rank].id, level.examination.findings
        return next(
            (ByFinding(rank) for rank, finding in enumerate(findings) if finding.id == identity), None
        )
    if isinstance(pick, ByGroup) and earlier.settings.metric == level.settings.metric:
        number = earlier.groups[pick.label].number
        return next((ByGroup(group.label) for group in level.groups.values() if group.number == number), None)
    return pick if isinstance(pick, ByValue) or level.points is earlier.points else None
