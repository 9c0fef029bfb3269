"""Everything that one browser tab is looking at."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import param

from fleetlens_app.offer import Offer
from fleetlens_app.source import Source
from fleetlens_app.state.dataset import Dataset, load
from fleetlens_app.state.fleet import FleetState, first_selection
from fleetlens_app.state.host import HostState
from fleetlens_app.state.jobs import Jobs, Post
from fleetlens_app.state.link import describe_path, lasting_path, replay_path, trusting_no_link
from fleetlens_app.state.notebook import Notebook, Notes
from fleetlens_app.state.selection import Selection
from fleetlens_app.uploads import Folder

View = dict[str, Any]
Tell = Callable[[str], None]

_CHANGED = "The data has changed since that view was made. This page shows it as it is now."
_WHATEVER_LOADS = "?"  # a link of format 1 does not say what its data was


class Session(param.Parameterized):
    dataset = param.Parameter(default=None, doc="The Dataset on screen, once one has loaded.")
    source = param.Parameter(default=None, doc="The Source last asked for, which may have failed to load.")
    leaving_notes = param.Event(doc="Other data, or a case, is about to replace what the user wrote.")

    def __init__(self, post: Post, offer: Offer, user: str = "") -> None:
        super().__init__()
        self.offer, self.user = offer, user
        self.jobs, self.notebook = Jobs(post), Notebook()
        self.fleet = FleetState(self.jobs, self.notebook)
        self.host = HostState(self.jobs, self.notebook)
        self._uploads: set[Folder] = set()  # every one that was on screen, since a link may name it

    def open(self, source: Source) -> None:
        """Load a source and show its first answer. What is on screen stays until that has worked."""
        self._load(source, {})

    def reread(self, **options: Any) -> None:
        """Open the same source again, with some of the reader's options changed."""
        source = replace(self.source, options={**self.source.options, **options})
        self._load(source, {"notes": asdict(self.notebook.notes)})

    def refresh(self) -> None:
        """Ask Prometheus for the newest data, and keep as much of the view as still applies."""
        source = self.dataset.source
        self._load(replace(source, query=replace(source.query, end=None)), _lasting(self.view()))

    def view(self) -> View:
        """What is on screen, as plain data for `restore`."""
        view: View = {
            "source": self.offer.describe(self.dataset.source),
            "digest": self.dataset.digest,
            "notes": asdict(self.notebook.notes),
        }
        if selection := self.fleet.selection:
            view["path"] = describe_path(selection)
        return view | {"host": self.host.describe()}

    def restore(self, view: View, changed: Tell | None = None, failed: Tell | None = None) -> None:
        """Show a view again. If its data has ``changed``, show as much of it as still means the same."""
        self.jobs.drop("load")
        try:
            with trusting_no_link():
                notes = _notes(view)
                if not self.dataset:
                    self.notebook.notes = notes  # they can be read even if the source is gone
                self._load(self.offer.resolve(view["source"], self.user), view, changed, failed)
        except ValueError as error:
            (failed or self.jobs.complain)(str(error))

    def close(self) -> None:
        self.jobs.close()
        for upload in self._uploads:
            upload.linger()

    def _load(
        self, source: Source, view: View, changed: Tell | None = None, failed: Tell | None = None
    ) -> None:
        source = self.source = source.pinned()
        same_notes = _notes(view) == self.notebook.notes

        def is_stale(dataset: Dataset) -> bool:
            return view.get("digest", dataset.digest) != dataset.digest

        def work() -> tuple[Dataset, Selection | None, View]:
            dataset = load(source)
            with trusting_no_link():
                if not is_stale(dataset):
                    return dataset, _selection(dataset, view), view
                with suppress(ValueError, LookupError):  # even its metric or attribute may be gone
                    return dataset, _selection(dataset, {"path": _lasting(view)["path"]}), {}
                return dataset, _selection(dataset, {}), {}

        def show(answer: tuple[Dataset, Selection | None, View]) -> None:
            # The user may have gone on writing meanwhile.
            self._show(*answer, self.notebook.notes if same_notes else _notes(view))
            if is_stale(answer[0]):
                (changed or self.jobs.complain)(_CHANGED)

        def abandoned() -> None:
            if self.dataset and not self.jobs.error:  # after an error, other options may settle it
                self.source = self.dataset.source

        self.jobs.submit("load", work, show, title="Loading", abandoned=abandoned, failed=failed)

    def _show(self, dataset: Dataset, selection: Selection | None, view: View, notes: Notes) -> None:
        if self.dataset and self.notebook.notes not in (notes, Notes()):
            self.leaving_notes = True
        if upload := dataset.source.upload:
            self._uploads.add(upload)
        if notes.rows_of == _WHATEVER_LOADS:
            notes = replace(notes, rows_of=dataset.digest)
        self.host.close()
        self.fleet.show(None)
        self.dataset, self.notebook.notes = dataset, notes
        self.fleet.show(selection)
        if host := view.get("host"):
            with trusting_no_link():
                self.host.restore(dataset.fleet, selection, host)
        elif dataset.one_machine:
            self.host.open(dataset.fleet, dataset.fleet.ids[0])


def _selection(dataset: Dataset, view: View) -> Selection | None:
    if dataset.one_machine:
        return None
    return replay_path(dataset, path) if (path := view.get("path")) else first_selection(dataset)


def _lasting(view: View) -> View:
    """As much of a view as means the same on other data from its source."""
    host, path = view.get("host"), lasting_path(view.get("path", []))
    return {
        "notes": view.get("notes", {}),
        "host": host and host["name"] is not None and host | {"reference": None, "event": None},
        "path": path if len(path) > 1 else [],  # at the top, new findings matter most
    }


def _notes(view: View) -> Notes:
    fields = view.get("notes", {})
    given = Notes(**fields)
    names = {str(key): str(name) for key, name in given.names.items()}
    is_format_1 = names and "rows_of" not in fields
    rows_of = view.get("digest", _WHATEVER_LOADS) if is_format_1 else given.rows_of
    return Notes(str(given.title), str(given.text), names, given.case and int(given.case), rows_of)
