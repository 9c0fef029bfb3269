"""A view as plain data, for the URL and saved cases, and the way back. It is part of the cases' format."""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from fleetlens.triage.findings import MOST_FINDINGS
from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.level import Level, Scope, Settings, group, whole_fleet
from fleetlens_app.state.selection import (
    ByExplanation,
    ByFinding,
    ByGroup,
    ByLasso,
    ByValue,
    Pick,
    Selection,
    narrow,
    select,
)

_DAMAGED = "That link is damaged, or its data has changed."
_MOST_BYTES = 1_000_000
_PICKS: dict[str, Any] = {
    "group": ByGroup,
    "value": ByValue,
    "lasso": ByLasso,
    "finding": ByFinding,
    "explanation": ByExplanation,
}


def encode(view: dict[str, Any]) -> str:
    """A view as a URL's fragment, which browsers keep out of requests and so out of logs."""
    return (
        urlsafe_b64encode(zlib.compress(json.dumps(view, separators=(",", ":")).encode(), 9))
        .decode()
        .rstrip("=")
    )


def decode(fragment: str) -> dict[str, Any]:
    try:
        return json.loads(zlib.decompressobj().decompress(urlsafe_b64decode(fragment + "=="), _MOST_BYTES))
    except ValueError, zlib.error, RecursionError:
        raise ValueError(_DAMAGED) from None


def describe_path(selection: Selection) -> list[dict[str, Any]]:
    """Each level's settings, and what was picked there: to drill into or, on the last, to select."""
    path = selection.level.path
    picks = [*(level.scope.pick for level in path[1:]), selection.pick]
    return [
        {"settings": asdict(level.settings), "numbers": level.numbers, "pick": _describe_pick(pick)}
        for level, pick in zip(path, picks, strict=True)
    ]


def replay_path(dataset: Dataset, path: list[dict[str, Any]]) -> Selection:
    """Walk a described path again. A step with no pick selects the default."""
    scope = whole_fleet(dataset)
    for step in path[:-1]:
        level, pick = _replay_level(scope, step), _replay_pick(step["pick"])
        if _is_gone(level, pick):
            return select(level)
        scope = narrow(level, pick)
    level, last = (
        _replay_level(scope, path[-1]),
        (described := path[-1].get("pick")) and _replay_pick(described),
    )
    return select(level, None if _is_gone(level, last) else last)


def _is_gone(level: Level, pick: Pick | None) -> bool:
    """Whether a pick rests on a finding that the release which stored it listed, and this one does not."""
    if isinstance(pick, ByExplanation) and isinstance(pick.of, ByFinding):
        return _is_gone(level, pick.of) or pick.rank >= len(
            level.examination.findings[pick.of.rank].explanations
        )
    return isinstance(pick, ByFinding) and len(level.examination.findings) <= pick.rank < MOST_FINDINGS


def lasting_path(path: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As much of a path as means the same on newer data: its steps by attribute."""
    lasting = []
    for step in path:
        lasting.append(
            {"settings": {name: step["settings"][name] for name in ("metric", "compare", "detail")}}
        )
        if step["pick"]["by"] != "value":
            break
        lasting[-1]["pick"] = step["pick"]
    return lasting


@contextmanager
def trusting_no_link() -> Iterator[None]:
    """Anyone can write a link, so a fault in its shape is bad input."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(_DAMAGED) from error


def _replay_level(scope: Scope, step: dict[str, Any]) -> Level:
    settings: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in step["settings"].items()
    }
    return group(scope, Settings(**settings), numbers=step.get("numbers"))


def _describe_pick(pick: Pick) -> dict[str, Any]:
    fields = vars(pick) | ({"of": _describe_pick(pick.of)} if isinstance(pick, ByExplanation) else {})
    return {"by": next(name for name, kind in _PICKS.items() if isinstance(pick, kind)), **fields}


def _replay_pick(described: dict[str, Any]) -> Pick:
    fields: dict[str, Any] = {
        name: _replay_pick(value) if name == "of" else value for name, value in described.items()
    }
    return _PICKS[fields.pop("by")](**fields)
