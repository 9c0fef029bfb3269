"""The state of the fleet view."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import param

from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.jobs import Jobs
from fleetlens_app.state.level import Level, Settings, group, whole_fleet
from fleetlens_app.state.notebook import Notebook
from fleetlens_app.state.selection import ByFinding, ByGroup, ByValue, Pick, Selection, narrow, select


class FleetState(param.Parameterized):
    level = param.Parameter(default=None, doc="The Level on screen.")
    selection = param.Parameter(default=None, doc="The Selection within it.")
    settings = param.Parameter(default=None, doc="The Settings asked for, which the level is catching up to.")

    def __init__(self, jobs: Jobs, notebook: Notebook) -> None:
        super().__init__()
        self._jobs, self._notebook = jobs, notebook

    def show(self, selection: Selection | None) -> None:
        """Put a selection, and its level, on screen in place of anything under way."""
        self._jobs.drop("group", "select")
        level = selection and selection.level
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
        """Group the same hosts with some settings changed."""
        level, selection = self.level, self.selection
        recut = changes.keys() <= {"detail", "radii"}
        settings = self.settings = replace(self.settings if recut else self.settings.uncut(), **changes)

        def work() -> Selection:
            regrouped = group(level.scope, settings, level)
            return select(regrouped, _same_pick(selection, regrouped))

        self._group(work)

    def drill(self, pick: Pick) -> None:
        """Group only the picked hosts."""
        level, settings = self.level, self.settings.uncut()
        self._group(lambda: select(group(narrow(level, pick), settings)))

    def show_finding(self, rank: int) -> None:
        dataset = self.level.scope.dataset
        self._group(lambda: first_selection(dataset, rank))

    def climb(self, depth: int) -> None:
        """Go back up to a level of the path."""
        if depth + 1 < len(path := self.level.path):
            level, came_from = path[depth], path[depth + 1].scope.pick
            self._jobs.submit("group", lambda: select(level, came_from), self.show)

    def select(self, pick: Pick) -> None:
        level = self.level
        self._jobs.submit("select", lambda: select(level, pick), lambda new: self.param.update(selection=new))

    def _group(self, work: Callable[[], Selection]) -> None:
        self._jobs.submit("group", work, self.show, title="Grouping hosts", abandoned=self._revert)

    def _revert(self) -> None:
        self.settings = self.level and self.level.settings


def first_selection(dataset: Dataset, rank: int = 0) -> Selection:
    """The whole fleet with a finding selected, grouped by the metric that shows it."""
    if not dataset.findings:
        return select(group(whole_fleet(dataset), Settings(dataset.fleet.metrics[0])))
    return select(group(whole_fleet(dataset), Settings(dataset.findings[rank].metric)), ByFinding(rank))


def _same_pick(selection: Selection, level: Level) -> Pick | None:
    """What the selection was, in a new grouping of the same hosts, if it is still there."""
    pick, earlier = selection.pick, selection.level
    if isinstance(pick, ByGroup) and earlier.settings.metric == level.settings.metric:
        number = earlier.groups[pick.label].number
        return next((ByGroup(group.label) for group in level.groups.values() if group.number == number), None)
    return pick if isinstance(pick, ByValue | ByFinding) or level.points is earlier.points else None
