"""Opening other data, and correcting how it was read."""

import re
import weakref
from collections.abc import Callable
from typing import Any
from zoneinfo import available_timezones

from fleetlens.io.options import ROLES
from fleetlens.io.reader import is_inventory_of
from fleetlens_app.cases.links import SourceLink, link_to, resolve
from fleetlens_app.source import DEMO_TITLES, Source
from fleetlens_app.state.session import Session
from fleetlens_app.uploads import MOST_BYTES, Chunk, Folder, Transfer
from fleetlens_app.views.slots import PageSlots

_ZONES = sorted(available_timezones())
_CHOICES = ("columns", "zone", "date_order", "decimal", "encoding", "separator", "step")


class DataDialog:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        self._transfer: Callable[[], Transfer | None] = lambda: None
        self._closes_on_load = False
        slots.show("open", demos=DEMO_TITLES, most_bytes=MOST_BYTES, zones=_ZONES)
        session.param.watch(self._show, ["dataset", "source"])
        session.param.watch(self._close, "dataset", onlychanged=False)
        slots.on("demo", lambda name: self._open_link(demo=name))
        slots.on("list-files", self._list_files)
        slots.on("open-files", self._open_files)
        slots.on("query", self._query)
        self._show()
        slots.on("read-option", self._set_option)
        slots.on("read-role", self._set_role)
        slots.on("upload-start", self._start_upload)
        slots.on("upload-chunk", self._take_chunk)

    def _show(self, *events: object) -> None:
        allowed, dataset = self._session.allowed, self._session.dataset
        source = self._session.source or allowed.start
        # A file that failed to load has no receipt, yet its options are what will settle it.
        receipt = dataset.fleet.receipt if dataset and dataset.source == source else None
        self._slots.show("source", dataset=dataset, switchable=receipt and receipt.columns)
        self._slots.show("partial", warning=dataset and dataset.fleet.receipt.warning)
        self._slots.show("receipt", dataset=dataset, source=source, receipt=receipt, roles=ROLES)
        if allowed.prometheus:
            found = (
                dataset.fleet
                if dataset and source.query and dataset.source.query and not dataset.source.query.expressions
                else None
            )
            self._slots.show("query", source=source, found=found)

    def _list_files(self, _: None) -> None:
        if self._session.allowed.folder:
            listing = self._session.allowed.listing
            self._session.jobs.submit(
                "listing", listing, lambda names: self._slots.show("folder", names=names)
            )

    def _set_option(self, choice: tuple[str, str]) -> None:
        option, value = choice
        if option in _CHOICES:
            self._session.reread(**{option: value.strip(" ") or None})

    def _set_role(self, choice: tuple[str, str]) -> None:
        column, role = choice
        self._session.reread(roles={**(self._session.source.options.get("roles") or {}), column: role})

    def _open_files(self, form: dict[str, list[str]]) -> None:
        self._open_link(files=tuple("./" + name for name in form["files"]))

    def _query(self, form: dict[str, list[str]]) -> None:
        text, match, last, end, step = (
            form[name][0].strip() for name in ("queries", "match", "last", "end", "step")
        )
        session = self._session
        earlier = next(
            (each for each in (session.source, session.allowed.start) if each and each.query), None
        )
        queries = tuple(filter(None, re.split(r"\n\s*\n", text)))
        same = earlier and earlier.query and earlier.query.expressions == queries
        # The zone and the inventory hold for every query. Roles and counters belong to one.
        given = link_to(earlier, session.allowed).options if earlier else {}
        options = {name: value for name, value in given.items() if name in ("zone", "inventory") or same}
        asked = {} if queries else {"match": match, "signals": tuple(form.get("signals", ()))}
        self._open_link(
            queries=queries, **asked, last=last, end=end or None, options=options | {"step": step or None}
        )

    def _open_link(self, **link: Any) -> None:
        self._open(resolve(SourceLink(**link), self._session.allowed, self._session.user))

    def _open(self, source: Source) -> None:
        self._closes_on_load = True
        self._session.open(source)

    def _close(self, *events: object) -> None:
        if self._closes_on_load:
            self._closes_on_load = False
            self._slots.send(close="data")

    def _start_upload(self, files: list[dict[str, Any]]) -> None:
        self._slots.send(dialog="")
        jobs = self._session.jobs
        transfer = Transfer(Folder([(file["name"], file["size"]) for file in files], self._session.user))
        self._transfer = weakref.ref(transfer)  # its job owns it, so a cancelled upload leaves no files

        dataset = self._session.dataset

        def receive() -> tuple[Folder, bool]:
            folder = transfer.receive(lambda chunk: jobs.post(lambda: self._slots.send(chunk=[*chunk])))
            return folder, bool(dataset) and len(folder.paths) == 1 and is_inventory_of(
                dataset.fleet, folder.paths[0]
            )

        def take(answer: tuple[Folder, bool]) -> None:
            self._session.take_upload(answer[0], is_inventory=answer[1] and self._session.dataset is dataset)

        jobs.submit("load", receive, take, title="Uploading")

    def _take_chunk(self, answer: tuple[list[Any], bytes]) -> None:
        chunk, contents = answer
        if transfer := self._transfer():
            transfer.offer(Chunk(*chunk), contents)
