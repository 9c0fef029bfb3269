"""The state of the fleet view."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import param

from fleetlens.analysis.levels import Radii, group, same_groups, whole_fleet
from fleetlens.analysis.selection import (
    ByGroup,
    Pick,
    Selection,
    narrow,
    regroup,
    select,
    select_finding,
    still_picked,
)
from fleetlens.triage.tracks import STAGE
from fleetlens_app import marks
from fleetlens_app.cases.format_1 import key_by_row
from fleetlens_app.state.annotations import Annotations
from fleetlens_app.state.jobs import Jobs

_LANES = {"select", "drill", "group"}
_GROUPING = "Grouping hosts"


class FleetState(param.Parameterized):
    analysis = param.Parameter(default=None, doc="The FleetAnalysis of the source's main fleet.")
    unseen = param.Parameter(default=frozenset(), doc="The ids of findings that a refresh brought.")
    level = param.Parameter(default=None, doc="The Level on screen.")
    selection = param.Parameter(default=None, doc="The Selection within it.")
    settings = param.Parameter(default=None, doc="The Settings asked for, which the level is catching up to.")

    def __init__(self, jobs: Jobs, annotations: Annotations) -> None:
        super().__init__()
        self._jobs, self._annotations = jobs, annotations
        self._queued: list[Callable[[], None]] = []  # for the selection or level that is on its way
        self._radii: dict[tuple[str, object], Radii] = {}
        self._before_asking: Selection | None = None
        self.param.watch(self._forget, "analysis")

    def show(self, selection: Selection | None) -> None:
        """Put a selection, and its level, on screen in place of anything under way."""
        self._stop()
        level = selection and selection.level
        if selection:
            self._annotations.migrate(selection.level.scope.analysis.digest, _keys_since_format_1(selection))
        if level and (old := self.level) and level is not old:
            self._annotations.carry(same_groups(level, old))
        # Watchers run in this order: views set their axes by the level, then draw the selection.
        changes = {} if level is self.level else {"level": level, "settings": level and level.settings}
        self.param.update(**changes, selection=selection)

    def regroup(self, **changes: Any) -> None:
        """Group the same hosts, or those that are on their way, with some settings changed."""
        selection = self.selection
        settings = replace(self.settings, **changes)
        # Radii are in the unit of one set of distances, and are there again with it.
        self._radii[self.level.scope.key, self.settings.distances] = self.settings.radii
        radii = changes.get("radii", self._radii.get((self.level.scope.key, settings.distances), "auto"))
        settings = self.settings = replace(settings, radii=radii)
        if self._jobs.has("select") or self._jobs.has("drill"):
            self._queued.append(lambda: self.regroup(**changes))
            return

        self._go("group", lambda: regroup(selection, settings), _GROUPING)

    def drill(self, pick: Pick) -> None:
        """Group only the picked hosts."""
        level, settings = self.level, self.settings.uncut()
        left = None if isinstance(pick, ByGroup) or pick == self.selection.pick else self.selection.pick
        self._go("drill", lambda: select(group(narrow(level, pick, left), settings)), _GROUPING)

    def show_finding(self, identity: str) -> None:
        analysis, level = self.analysis, self.level
        self.unseen -= {identity}
        self._go(
            "select",
            lambda: select_finding(analysis, level.settings, identity, level.fleet.member),
            _GROUPING,
        )

    def show_fleet(self, member: str) -> None:
        """Go to the top of the source's fleet with such members."""
        analysis, asked = self.analysis.of(member), self.settings
        settings = replace(asked.uncut(), metrics=(analysis.fleet.metrics[0],))
        self._go("drill", lambda: select(group(whole_fleet(analysis), settings)), _GROUPING)

    @property
    def busy(self) -> bool:
        return any(map(self._jobs.has, _LANES))

    def ask(self, **changes: Any) -> None:
        """Look again, with another alert's time or sensitivity, and show the first finding.

        With both put back, it is what was on screen before.
        """
        analysis, member = self.analysis, self.level.fleet.member
        settings = self.settings = replace(self.settings, **changes)
        before = self._before_asking or self.selection
        if changes and self._before_asking and before.level.settings.question == settings.question:
            self._go(
                "select",
                lambda: select(
                    before.level, before.pick if still_picked(before.level, before.pick) else None
                ),
            )
            return
        self._go("select", lambda: select_finding(analysis, settings, member=member), STAGE)
        self._before_asking = before if changes else None

    def expect(self, identity: str, author: str) -> None:
        """Mark a listed finding as expected."""
        for finding in self.selection.listing.news:
            if finding.id == identity:
                self._change_marks(identity, partial(marks.mark, finding, author))

    def unexpect(self, identity: str) -> None:
        for finding, found in self.selection.listing.expected:
            if finding.id == identity:
                self._change_marks(identity, partial(marks.unmark, found))

    def _change_marks(self, identity: str, change: Callable[[], object]) -> None:
        def relist(_: object) -> None:
            if self.level and not self.busy:
                self.ask() if self.selection.finding else self.select(self.selection.pick)

        self._jobs.submit(f"mark {identity}", change, relist)  # in a lane that no later click cancels

    def climb(self, depth: int) -> None:
        """Go back up to a level of the path."""
        if depth + 1 < len(path := self.level.path):
            level, scope = path[depth], path[depth + 1].scope
            self._go(
                "select",
                lambda: select(
                    level, scope.left if scope.left and still_picked(level, scope.left) else scope.pick
                ),
            )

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
        self._queued, self._before_asking = [], None
        self._jobs.forget_error()
        self._jobs.submit(lane, work, self._arrive, title=title, abandoned=self.stay)
        self._jobs.drop(*_LANES - {lane})

    def _arrive(self, selection: Selection) -> None:
        queued = self._queued
        self.show(selection)
        for action in queued:
            action()

    def _forget(self, *events: object) -> None:
        self._radii, self._before_asking = {}, None

    def _stop(self) -> None:
        self._queued = []
        self._jobs.drop(*_LANES)


def _keys_since_format_1(selection: Selection) -> Iterator[tuple[str, str]]:
    """Of every set of hosts whose name a selection's screen and exports can show."""
    level = selection.level
    groups = [level.scope.rows[level.model.labels_ == label] for label in level.groups]
    findings = [finding.rows for finding in selection.listing.news if finding.fleet is level.fleet]
    for rows in [selection.rows, *groups, *findings, *(step.scope.rows for step in level.path)]:
        yield key_by_row(rows), level.scope.analysis.key_of(rows)
