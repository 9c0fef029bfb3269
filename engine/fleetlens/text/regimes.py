"""Regimes and their dependencies in words."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

import pandas as pd

from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted

NO_ORDER = "These columns have no order in time, so a host has no regimes."
STILL_FALLING = "More regimes would score better still; the number was kept small to stay readable."

# Why a metric that does move is not modelled. The first two are followed by a name.
DUPLICATES, MOVES_WITH, TELLS_LESS = "duplicates", "moves with", "tells less"

_MOST_NAMED = 6


def set_aside_summary(reasons: Mapping[Any, str], n_modelled: int) -> str:
    """What `Ticc.set_aside_` holds: a few metrics by name, or many by their number."""
    if len(reasons) <= _MOST_NAMED:
        return " ".join(f"{channel} was set aside: {reason}." for channel, reason in reasons.items())
    kinds = {
        "stand still": ("constant",),
        "move with a modelled one": (DUPLICATES, MOVES_WITH),
        "tell less": (TELLS_LESS,),
        "have too few values": ("no values", "too many gaps"),
    }
    counts = {
        kind: sum(each.startswith(starts) for each in reasons.values()) for kind, starts in kinds.items()
    }
    parts = listing([f"{count:,} {kind}" for kind, count in counts.items() if count], prose=True)
    return f"{n_modelled} of {n_modelled + len(reasons):,} metrics are modelled; {parts}. All are scored."


def regime_name(number: int) -> str:
    return ascii_uppercase[number] if number < len(ascii_uppercase) else str(number + 1)


def regime_title(number: int, given_name: str | None) -> str:
    return f"{regime_name(number)} {given_name or ''}".strip()


def relation(edge: Any) -> str:
    """A row of `Ticc.graph`, such as "latency follows iowait after 2 steps"."""
    source = "itself" if edge.source == edge.target else edge.source
    verb = "moves against" if edge.strength < 0 else "follows" if edge.lag else "moves with"
    return f"{edge.target} {verb} {source}" + (f" after {counted(edge.lag, 'step')}" if edge.lag else "")


def dependency(edge: Any) -> str:
    """A `relation` with its strength."""
    return f"{relation(edge)} ({edge.strength:+.2f})"


def strongest_dependencies(edges: pd.DataFrame) -> str:
    """The first two edges of a `Ticc.graph` that join different channels."""
    return (
        "; ".join(map(dependency, edges[edges["source"] != edges["target"]].head(2).itertuples())) or "none"
    )
