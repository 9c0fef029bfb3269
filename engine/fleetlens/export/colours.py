"""Colours of groups and regimes, for light and dark pages. A name always stands beside them."""

# The first five are Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ["#2f8fd8", "#e69f00", "#009e73", "#cc79a7", "#d55e00"]
_COLOURS += ["#8a6fe0", "#5fc9e0", "#a3a32e", "#a8705a", "#e0507f"]
NEUTRAL = "#8792a2"
ACCENT = "#4c78e8"
ALARM = "#e0443a"


def colour(number: int) -> str:
    """The colour of a group or regime; outliers (−1) are grey."""
    return NEUTRAL if number < 0 else _COLOURS[number % len(_COLOURS)]
