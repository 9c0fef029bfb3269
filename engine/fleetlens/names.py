"""Looking up what a user named, with a helpful error."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

_MOST_COMPARED = 20_000
_MOST_LISTED = 8


def unknown_name(kind: str, name: object, known: Collection[str]) -> ValueError:
    """The error for a ``kind`` of thing (host, metric…) called ``name`` that is not among ``known``."""
    close = get_close_matches(str(name), islice(known, _MOST_COMPARED), n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {listing(known)}."
    return ValueError(f"There is no {kind} {name!r}; {hint}")


def listing(names: Collection[str]) -> str:
    """The first few names, separated by commas."""
    rest = len(names) - _MOST_LISTED
    return ", ".join(islice(names, _MOST_LISTED)) + (f" and {rest:,} more" if rest > 0 else "")
