"""The knowledge of exporters: signals.toml, and a file of the user's that adds to it."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from fleetlens.fleet import Watch

type Subject = Literal["pod", "application", "node"]


class Signal(Struct, frozen=True, forbid_unknown_fields=True):
    """One query, which gives a metric of pods, of an application's instances or of nodes."""

    name: str
    of: Subject
    query: str
    needs: str = ""  # the metric that the server must have
    unit: str = ""
    split: str = ""  # a label whose values each make a metric
    # Whether its series make members, or say more of those that others make: while they live, or after too.
    presence: Literal["makes", "follows", "outlasts"] = "makes"
    zero_where: str = ""  # a signal that has values where this one's lack of a series means 0
    cumulative: bool = False  # counted from the start of the range
    watch: Watch | None = None


class Info(Struct, frozen=True, forbid_unknown_fields=True):
    """Series whose labels are attributes."""

    of: Subject
    needs: str
    attributes: dict[str, str] = field(default_factory=dict)  # each from a label


class Catalogue(Struct, frozen=True, forbid_unknown_fields=True):
    on_request: list[str] = field(default_factory=list)
    never: list[str] = field(default_factory=list)
    served: str = ""
    labels: dict[str, list[str]] = field(default_factory=dict)
    status: dict[str, str] = field(default_factory=dict)
    signal: list[Signal] = field(default_factory=list)
    template: list[Signal] = field(default_factory=list)
    info: list[Info] = field(default_factory=list)


def built_in_catalogue() -> Catalogue:
    return msgspec.toml.decode(files(__package__).joinpath("signals.toml").read_bytes(), type=Catalogue)


def load_catalogue() -> Catalogue:
    """The user's entries come first, and a signal of theirs replaces ours of the same name and subject."""
    ours = built_in_catalogue()
    if not (path := os.getenv("FLEETLENS_SIGNALS")):
        return ours
    try:
        theirs = msgspec.toml.decode(Path(path).read_text("utf-8-sig"), type=Catalogue)
    except (msgspec.MsgspecError, OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise ValueError(f"Cannot use FLEETLENS_SIGNALS, {Path(path).name}: {reason}.") from None

    def merged(given: list[Signal], built_in: list[Signal]) -> list[Signal]:
        return list({(signal.of, signal.name): signal for signal in built_in + given}.values())

    return Catalogue(
        theirs.on_request + ours.on_request,
        theirs.never + ours.never,
        theirs.served or ours.served,
        {label: theirs.labels.get(label, []) + names for label, names in ours.labels.items()},
        ours.status | theirs.status,
        merged(theirs.signal, ours.signal),
        merged(theirs.template, ours.template),
        ours.info + theirs.info,
    )
