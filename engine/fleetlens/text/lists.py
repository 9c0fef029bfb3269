"""Users' names for things: listed, suggested, and made safe to print."""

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


def listing(names: Collection[str], most: int = _MOST_LISTED, *, prose: bool = False, total: int = 0) -> str:
    """Such as "a, b and 3 more". In ``prose``, "and" comes before the last name too.

    The names may be only the first of a ``total``.
    """
    if (total := total or len(names)) > most + prose:  # "and 1 more" is no shorter than a name
        return f"{', '.join(islice(names, most))} and {total - most:,} more"
    *first, last = list(names) or [""]
    return f"{', '.join(first)}{' and ' if prose else ', '}{last}" if first else last


def printable(text: str) -> str:
    """Text with its control characters escaped, for a terminal or a file of lines."""
    return text if text.isprintable() else repr(text)[1:-1]


def capitalised(noun: str) -> str:
    """As `str.capitalize`, but "GPU" stays as it is."""
    return noun[:1].upper() + noun[1:]
