"""What a command prints."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.text.lists import printable


class Output(NamedTuple):
    text: str
    data: dict[str, Any]  # for --json
    status: int = 0


def table(rows: Sequence[Sequence[str]], right_aligned: Sequence[int] = ()) -> str:
    """Rows in aligned columns. Control characters in users' text never reach the terminal."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if column in right_aligned else str.ljust for column in range(len(widths))]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    )


def json_number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def json_time(fleet: Fleet, step: int) -> str | float:
    time = fleet.times[step]
    return time.isoformat() if isinstance(time, pd.Timestamp) else pd.Index([time]).tolist()[0]
