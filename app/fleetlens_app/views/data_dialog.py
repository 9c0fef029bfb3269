"""Opening other data, and correcting how it was read."""

import weakref
from collections.abc import Callable
from typing import Any
from zoneinfo import available_timezones

from fleetlens.io.options import ROLES
from fleetlens_app.source import DEMO_TITLES, Source
from fleetlens_app.state.session import Session
from fleetlens_app.state.upload import MOST_BYTES, Upload
from fleetlens_app.views.surface import Surface

_ZONES = sorted(available_timezones())
_CHOICES = ("columns", "zone", "date_order", "decimal", "encoding")


class DataDialog:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface, self._session = surface, session
        self._upload: Callable[[], Upload | None] = lambda: None
        surface.show("open", demos=DEMO_TITLES, most_bytes=MOST_BYTES, zones=_ZONES)
        session.param.watch(self._show, ["dataset", "source"])
        surface.on("demo", self._open_demo)
        surface.on("read-option", self._set_option)
        surface.on("read-role", self._set_role)
        surface.on("upload-start", self._start_upload)
        surface.on("upload-chunk", self._take_chunk)

    def _show(self, *events: object) -> None:
        dataset, source = self._session.dataset, self._session.source
        # A file that failed to load has no receipt, yet its options are what will settle it.
        receipt = dataset.fleet.receipt if dataset and dataset.source == source else None
        self._surface.show("source", dataset=dataset, switchable=receipt and receipt.columns)
        self._surface.show("receipt", source=source, receipt=receipt, roles=ROLES)

    def _open_demo(self, name: str) -> None:
        self._surface.send(closeDialogs=True)
        self._session.open(Source(demo=name))

    def _set_option(self, choice: tuple[str, str]) -> None:
        option, value = choice
        if option in _CHOICES:
            self._session.reread(**{option: value.strip() or None})

    def _set_role(self, choice: tuple[str, str]) -> None:
        column, role = choice
        self._session.reread(roles={**(self._session.source.options.get("roles") or {}), column: role})

    def _start_upload(self, files: list[dict[str, Any]]) -> None:
        self._surface.send(closeDialogs=True)
        jobs = self._session.jobs
        upload = Upload([(file["name"], file["size"]) for file in files])
        self._upload = weakref.ref(upload)  # its job owns it, so a cancelled upload leaves no files

        def receive() -> Source:
            return upload.receive(lambda: jobs.post(lambda: self._surface.send(nextChunk=True)))

        jobs.submit("load", receive, self._session.open, title="Uploading")

    def _take_chunk(self, chunk: bytes) -> None:
        if upload := self._upload():
            upload.offer(chunk)
