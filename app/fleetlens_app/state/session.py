"""Everything that one browser tab is looking at."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import param
from msgspec import structs

from fleetlens.analysis.bookmarks import Replay, replay, save_path
from fleetlens.analysis.selection import select_finding
from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.cases.format_1 import OldView, upgrade
from fleetlens_app.cases.links import Notes, SourceLink, View, link_to, resolve
from fleetlens_app.dataset import Dataset, load
from fleetlens_app.source import Source
from fleetlens_app.state.annotations import Annotations
from fleetlens_app.state.fleet import FleetState
from fleetlens_app.state.host import HostState
from fleetlens_app.state.jobs import Jobs, Post
from fleetlens_app.uploads import Folder

type Tell = Callable[[str], None]

_CHANGED = "The data has changed since that view was made. This page shows it as it is now."
_GONE = "What was selected is not in this data, so the page shows what is left of the view."


class Session(param.Parameterized):
    dataset = param.Parameter(default=None, doc="The Dataset on screen, once one has loaded.")
    source = param.Parameter(default=None, doc="The Source last asked for, which may have failed to load.")
    leaving_notes = param.Event(doc="Other data, or a case, is about to replace what the user wrote.")

    def __init__(self, post: Post, allowed: AllowedSources, user: str = "") -> None:
        super().__init__()
        self.allowed, self.user = allowed, user
        self.jobs, self.annotations = Jobs(post), Annotations()
        self.fleet = FleetState(self.jobs, self.annotations)
        self.host = HostState(self.jobs, self.annotations)
        self._first_answer: object = None
        self._uploads: set[Folder] = set()  # every one that was on screen, since a link may name it

    def open(self, source: Source) -> None:
        """Load a source and show its first answer. What is on screen stays until that has worked."""
        self._load(source, View(2, SourceLink()))

    def reread(self, **options: Any) -> None:
        """Open the same source again, with some of the reader's options changed."""
        source = replace(self.source, options={**self.source.options, **options})
        self._load(source, View(2, SourceLink(), notes=self.annotations.notes))

    def refresh(self) -> None:
        """Ask Prometheus for the newest data. A user who has not left the first answer gets the new one."""
        source, view = self.dataset.source, self.view()
        untouched = self.fleet.selection is self._first_answer and not (view.notes.names or view.host)
        view = structs.replace(view, digest=None, path=() if untouched else view.path)
        self._load(replace(source, query=replace(source.query, end=None)), view)

    def view(self) -> View:
        """What is on screen, for `restore`."""
        path = save_path(self.fleet.selection) if self.fleet.selection else ()
        source = link_to(self.dataset.source, self.allowed)
        return View(2, source, self.dataset.digest, self.annotations.notes, path, self.host.save())

    def restore(self, view: View | OldView, changed: Tell | None = None, failed: Tell | None = None) -> None:
        """Show a view again. If its data has ``changed``, show the same hosts and times in today's."""
        self.jobs.drop("load")
        if not self.dataset:
            self.annotations.notes = view.notes  # they can be read even if the source is gone
        try:
            self._load(resolve(view.source, self.allowed, self.user), view, changed, failed)
        except ValueError as error:
            (failed or self.jobs.complain)(str(error))

    def close(self) -> None:
        self.jobs.close()
        for upload in self._uploads:
            upload.linger()

    def _load(
        self, source: Source, view: View | OldView, changed: Tell | None = None, failed: Tell | None = None
    ) -> None:
        source = self.source = source.pinned()
        same_notes = view.notes == self.annotations.notes

        def work() -> tuple[Dataset, View, Replay]:
            dataset = load(source)
            current = upgrade(view, dataset) if isinstance(view, OldView) else view
            return dataset, current, _replay(dataset, current)

        def show(answer: tuple[Dataset, View, Replay]) -> None:
            dataset, current, replayed = answer
            # The user may have gone on writing meanwhile.
            notes = structs.replace(self.annotations.notes, rows_of=current.notes.rows_of)
            self._show(dataset, structs.replace(current, notes=notes) if same_notes else current, replayed)
            news = [_CHANGED * (view.digest not in (None, dataset.digest)), _GONE * (not replayed.whole)]
            if any(news):
                (changed or self.jobs.complain)(" ".join(news).strip())

        def abandoned() -> None:
            if self.dataset and not self.jobs.error:  # after an error, other options may settle it
                self.source = self.dataset.source

        self.jobs.submit("load", work, show, title="Loading", abandoned=abandoned, failed=failed)

    def _show(self, dataset: Dataset, view: View, replayed: Replay) -> None:
        if self.dataset and self.annotations.notes not in (view.notes, Notes()):
            self.leaving_notes = True
        if upload := dataset.source.upload:
            self._uploads.add(upload)
        self.host.close()
        self.fleet.show(None)
        self.dataset, self.annotations.notes = dataset, view.notes
        self.annotations.carry(replayed.key_changes)
        self._first_answer = None if view.path else replayed.selection
        self.fleet.show(replayed.selection)
        if view.host and (view.host.name is not None or replayed.whole):
            self.host.restore(dataset, replayed.selection, view.host)
        elif dataset.one_machine:
            self.host.open(dataset, dataset.fleet.ids[0])


def _replay(dataset: Dataset, view: View) -> Replay:
    if dataset.one_machine:
        return Replay(None, [])
    if view.path:
        try:
            return replay(dataset, view.path)
        except ValueError:  # In other data, even its metric may be gone.
            if view.digest == dataset.digest:
                raise
    return Replay(select_finding(dataset), [], whole=not view.path)
