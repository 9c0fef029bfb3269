"""Everything that one browser tab is looking at."""

from dataclasses import replace
from typing import Any

import param

from fleetlens_app.source import Source
from fleetlens_app.state.dataset import Dataset, load
from fleetlens_app.state.fleet import FleetState
from fleetlens_app.state.host import HostState
from fleetlens_app.state.jobs import Jobs, Post
from fleetlens_app.state.level import Settings, group, whole_fleet
from fleetlens_app.state.selection import Selection, select


class Session(param.Parameterized):
    dataset = param.Parameter(default=None, doc="The Dataset on screen, once one has loaded.")
    source = param.Parameter(default=None, doc="The Source last asked for, which may have failed to load.")

    def __init__(self, post: Post) -> None:
        super().__init__()
        self.jobs = Jobs(post)
        self.fleet = FleetState(self.jobs)
        self.host = HostState(self.jobs)

    def open(self, source: Source) -> None:
        """Load a source and group it. What is on screen stays until that has worked."""
        self.source = source
        self.jobs.submit("load", lambda: _first_answer(source), self._show, title="Loading")

    def reread(self, **options: Any) -> None:
        """Open the same files again, with some of the reader's options changed."""
        self.open(replace(self.source, options={**self.source.options, **options}))

    def _show(self, answer: tuple[Dataset, Selection | None]) -> None:
        self.host.close()
        self.dataset, selection = answer
        self.fleet.show(selection)
        if not selection:
            self.host.open(self.dataset.fleet, self.dataset.fleet.ids[0])


def _first_answer(source: Source) -> tuple[Dataset, Selection | None]:
    """The fleet grouped by its first metric. One machine has no groups, and opens on its regimes."""
    dataset = load(source)
    fleet = dataset.fleet
    if len(fleet) == 1 and fleet.ordered:
        return dataset, None
    return dataset, select(group(whole_fleet(dataset), Settings(fleet.metrics[0])))
