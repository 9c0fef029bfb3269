"""Everything that one browser tab is looking at."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import param
from msgspec import structs

from fleetlens.analysis.bookmarks import Replay, replay, save_path
from fleetlens.analysis.levels import Settings
from fleetlens.analysis.selection import Selection, select_finding
from fleetlens.text.times import step_at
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

_USUAL_INTERVAL = 60
_CHANGED = "The data has changed since that view was made. This page shows it as it is now."
_GONE = "What was selected is not in this data, so the page shows what is left of the view."


class Session(param.Parameterized):
    dataset = param.Parameter(default=None, doc="The Dataset on screen, once one has loaded.")
    source = param.Parameter(default=None, doc="The Source last asked for, which may have failed to load.")
    interval = param.Integer(default=0, doc="The seconds between refreshes, or 0 for none.")
    leaving_notes = param.Event(doc="Other data, or a case, is about to replace what the user wrote.")

    def __init__(self, post: Post, allowed: AllowedSources, user: str = "") -> None:
        super().__init__()
        self.allowed, self.user = allowed, user
        self.jobs, self.annotations = Jobs(post), Annotations()
        self.fleet = FleetState(self.jobs, self.annotations)
        self.host = HostState(self.jobs, self.annotations)
        self._first_answer: Selection | None = None
        self.refreshing = False  # while the views are given newer data, and must move nothing
        self._uploads: set[Folder] = set()  # every one that was on screen, since a link may name it

    def open(self, source: Source) -> None:
        """Load a source and show its first answer. What is on screen stays until that has worked."""
        self._load(source, View(2, SourceLink()))

    def reread(self, **options: Any) -> None:
        """Open the same source again, with some of the reader's options changed."""
        source = replace(self.source, options={**self.source.options, **options})
        self._reload(source)

    def _reload(self, source: Source) -> None:
        """Read the same data another way. What is selected stays, as far as it is still there."""
        same = self.dataset and self.dataset.source.paths[:1] == source.paths[:1] and not self.host.host
        view = (
            structs.replace(self.view(), digest=None)
            if same
            else View(2, SourceLink(), notes=self.annotations.notes)
        )
        self._load(source, view, changed=lambda news: None)

    def take_upload(self, upload: Folder, *, is_inventory: bool) -> None:
        """Open it, or join it to the data on screen."""
        if is_inventory:
            source = self.dataset.source
            self._reload(
                replace(source, options={**source.options, "inventory": upload.paths[0]}, joined=upload)
            )
        else:
            self.open(Source(upload.paths, upload=upload))

    def revisit(self, view: View | OldView) -> None:
        """Go to an entry of this tab's own history. What was written since then stays."""
        if isinstance(view, View) and self.dataset and view.digest == self.dataset.digest:
            view = structs.replace(view, notes=self.annotations.notes)
        self.restore(view)

    def refresh(self, *, quietly: bool = False) -> None:
        """Ask Prometheus for what is new, and show the same view of it. A quiet one may be put off."""
        earlier = self.dataset
        if self.jobs.has("load") or (quietly and (self.jobs.has("refresh") or self.host.host)):
            return
        source = earlier.source.ending(_latest_step(earlier))
        title = None if quietly else "Refreshing"
        self.jobs.submit("refresh", lambda: load(source, earlier.fleet), self._follow, title=title)

    def _follow(self, dataset: Dataset) -> None:
        """Carry the view over to newer data. If the user moves on meanwhile, carry that view instead."""
        selection, view = self.fleet.selection, self.view()
        # Nobody chose the group that a calm fleet opens on, so it need not keep its hosts.
        unchosen = (
            selection is self._first_answer and selection and not (selection.finding or view.notes.names)
        )
        path = (structs.replace(view.path[0], hosts=()),) if unchosen else view.path

        def show(replayed: Replay) -> None:
            if self.fleet.busy or self.fleet.selection is not selection or self.host.save() != view.host:
                self._follow(dataset)
                return
            known = {each.id for each in selection.listing.news} if selection else set()
            listed = {each.id for each in replayed.selection.listing.news} if replayed.selection else set()
            self.source, self.refreshing = dataset.source, True
            try:
                self._show(dataset, self.view(), replayed, frozenset(listed - (known - self.fleet.unseen)))
            finally:
                self.refreshing = False
            self._first_answer = replayed.selection if unchosen else None
            self.jobs.error = _GONE * (not (replayed.whole or unchosen))

        self.jobs.submit(
            "refresh", lambda: _replay(dataset, structs.replace(view, digest=None, path=path)), show
        )

    def view(self) -> View:
        """What is on screen, for `restore`."""
        selection, source = self.fleet.selection, link_to(self.dataset.source, self.allowed)
        path, fleet = (save_path(selection), selection.level.fleet) if selection else ((), self.dataset.fleet)
        member = None if fleet is self.dataset.fleet else fleet.member
        return View(2, source, self.dataset.digest, self.annotations.notes, path, self.host.save(), member)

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
        live = bool(source.query and not source.query.end and not source.at)
        source = self.source = source.pinned()
        self.jobs.drop("refresh")
        same_notes = view.notes == self.annotations.notes

        def work() -> tuple[Dataset, View, Replay]:
            dataset = load(source)
            current = upgrade(view, dataset) if isinstance(view, OldView) else view
            return dataset, current, _replay(dataset, current, source.at)

        def show(answer: tuple[Dataset, View, Replay]) -> None:
            dataset, current, replayed = answer
            self.interval = _USUAL_INTERVAL * live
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

    def _show(
        self, dataset: Dataset, view: View, replayed: Replay, unseen: frozenset[str] = frozenset()
    ) -> None:
        if self.dataset and self.annotations.notes not in (view.notes, Notes()):
            self.leaving_notes = True
        self._uploads.update(filter(None, [dataset.source.upload, dataset.source.joined]))
        self.host.close()
        self.fleet.show(None)
        self.dataset, self.annotations.notes = dataset, view.notes
        self.fleet.param.update(analysis=dataset, unseen=unseen)
        self.annotations.carry(replayed.key_changes)
        self._first_answer = None if view.path else replayed.selection
        self.fleet.show(replayed.selection)
        if view.host and (view.host.name is not None or replayed.whole):
            self.host.restore(dataset.holding(view.host.name or ""), replayed.selection, view.host)
        elif dataset.one_machine:
            self.host.open(dataset, dataset.fleet.ids[0])


def _latest_step(dataset: Dataset) -> datetime:
    """Now, or the step just before it, so that the steps that were fetched still hold."""
    last, now = dataset.fleet.times[-1], datetime.now(UTC).replace(microsecond=0)
    step = timedelta(seconds=dataset.fleet.receipt.step_seconds or 1)
    return (last + (now - last) // step * step).to_pydatetime() if now - last >= step else now


def _replay(dataset: Dataset, view: View, at: str | None = None) -> Replay:
    if dataset.one_machine:
        return Replay(None, [])
    if view.path:
        try:
            return replay(dataset.of(view.member), view.path)
        except ValueError:  # In other data, even its metric may be gone.
            if view.digest == dataset.digest:
                raise
    asked = Settings((dataset.fleet.metrics[0],), at=None if at is None else step_at(dataset.fleet, at))
    return Replay(select_finding(dataset, asked), [], whole=not view.path)
