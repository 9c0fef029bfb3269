"""A view as a typed record, for the page's address and for saved cases."""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import replace
from typing import Any, Literal, cast

import msgspec

from fleetlens.analysis.bookmarks import Record, SavedHost, SavedLevel
from fleetlens.io.options import PlainOptions
from fleetlens_app import uploads
from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.source import DEMO_TITLES, Query, Source

DAMAGED = "That link is damaged, or from a newer FleetLens."
_MOST_BYTES = 1_000_000


class LinkOptions(PlainOptions, total=False):
    inventory: str


class SourceLink(Record, frozen=True):
    """A source with no server path and no address."""

    demo: str | None = None
    files: tuple[str, ...] = ()
    upload: str | None = None
    joined: str | None = None  # an uploaded inventory
    queries: tuple[str, ...] | None = None
    last: str = Query.last
    end: str | None = None
    match: str = ""
    signals: tuple[str, ...] = ()
    options: LinkOptions = msgspec.field(default_factory=dict)  # type: ignore[assignment]


class Notes(Record, frozen=True):
    """What the user has written."""

    title: str = ""
    text: str = ""
    names: dict[str, str] = msgspec.field(default_factory=dict)  # by the key of some hosts, or of a regime
    case: int | None = None  # the saved case that this continues
    rows_of: str | None = None  # with names from format 1, the digest of the data whose rows they mean


class View(Record, frozen=True):
    format: Literal[2]
    source: SourceLink
    digest: str | None = None
    notes: Notes = msgspec.field(default_factory=Notes)
    path: tuple[SavedLevel, ...] = ()
    host: SavedHost | None = None
    member: str | None = None  # of the fleet that the path is in, if that is a related one


def encode(view: View) -> str:
    """A view as a URL's fragment, which browsers keep out of requests and so out of logs."""
    text = json.dumps(msgspec.to_builtins(view), separators=(",", ":"))
    return urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")


def unpack(fragment: str) -> Any:
    """The plain data in a fragment, of any format."""
    try:
        return json.loads(zlib.decompressobj().decompress(urlsafe_b64decode(fragment + "=="), _MOST_BYTES))
    except ValueError, zlib.error, RecursionError:
        raise ValueError(DAMAGED) from None


def link_to(source: Source, allowed: AllowedSources) -> SourceLink:
    if source.joined:
        alone = replace(source, joined=None, options={**source.options, "inventory": None})
        return msgspec.structs.replace(link_to(alone, allowed), joined=source.joined.token)
    options: Any = {name: value for name, value in source.options.items() if value is not None}
    if inventory := options.get("inventory"):
        options["inventory"] = allowed.name_of(inventory)
    if query := source.query:
        return SourceLink(
            queries=query.expressions,
            last=query.last,
            end=query.end,
            match=query.match,
            signals=query.signals,
            options=options,
        )
    if source.upload:
        return SourceLink(upload=source.upload.token, options=options)
    files = tuple(map(allowed.name_of, source.paths))
    return SourceLink(files=files, options=options) if files else SourceLink(source.demo)


def resolve(link: SourceLink, allowed: AllowedSources, user: str) -> Source:
    """The source that a link names, if this user may open it."""
    if link.joined is not None:
        source = resolve(msgspec.structs.replace(link, joined=None), allowed, user)
        folder = uploads.find(link.joined, user)
        return replace(source, options={**source.options, "inventory": folder.paths[0]}, joined=folder)
    inventory = (
        {"inventory": allowed.path_of(link.options["inventory"])} if "inventory" in link.options else {}
    )
    source = Source(options=cast(Any, {**link.options, **inventory}))
    if link.queries is not None:
        if not allowed.prometheus:
            raise ValueError("This server was started without --prometheus.")
        return replace(
            source,
            query=Query(allowed.prometheus, link.queries, link.last, link.end, link.match, link.signals),
        )
    if link.upload is not None:
        folder = uploads.find(link.upload, user)
        return replace(source, paths=folder.paths, upload=folder)
    if link.files:
        return replace(source, paths=tuple(map(allowed.path_of, link.files)))
    if link.demo not in DEMO_TITLES:
        raise ValueError("There is no such demo.")
    return Source(demo=link.demo)
