"""The colour of a selection, and colours as bytes."""

import numpy as np

from fleetlens.analysis.selection import ByGroup, Selection
from fleetlens.export.colours import ACCENT, ALARM, colour


def selection_colour(selection: Selection) -> str:
    if isinstance(selection.pick, ByGroup):
        return colour(selection.pick.number)
    return ALARM if selection.finding else ACCENT


def rgba(colours: list[str]) -> np.ndarray:
    """Colours written "#rrggbbaa" as bytes, (colours, 4)."""
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)
