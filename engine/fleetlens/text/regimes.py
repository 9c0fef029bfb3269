"""Regimes and their dependencies in words."""

from string import ascii_uppercase
from typing import Any

import pandas as pd

from fleetlens.text.numbers import counted

NO_ORDER = "These columns have no order in time, so a host has no regimes."
STILL_FALLING = "More regimes would score better still; the number was kept small to stay readable."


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
