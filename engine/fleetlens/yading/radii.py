"""Step 3 as the paper has it: density radii from the flat stretches of the kdis curve (section 3.3)."""

import numpy as np

_POINTS = 100  # The curve is read at this many ranks, which smooths its slopes.
_SHORTEST = 4  # Of those ranks: a shorter stretch is no density of its own.
_FLAT = 0.15  # A flat stretch keeps within this of its height, in logarithms.


def inflection_radii(kdis: np.ndarray) -> np.ndarray:
    """The height of each flat stretch of the kdis curve, ascending.

    As in the paper, take the point where the slopes to the left and right differ least, then recurse on
    both sides. Slopes are those of log kdis, since the plain curve's tail hides every flat stretch, and
    must be small as well as alike. A radius is its stretch's upper end, so that it leaves no halo.
    """
    curve = np.log(np.quantile(kdis, np.linspace(0, 1, _POINTS)))
    heights = _inflections(curve) or [curve[_POINTS // 2]]
    return np.exp(heights)


def _inflections(curve: np.ndarray) -> list[float]:
    span = _SHORTEST // 2
    if len(curve) <= 2 * span:
        return []
    middle = curve[span:-span]
    left, right = middle - curve[: -2 * span], curve[2 * span :] - middle
    unevenness = np.abs(left - right) + left + right
    if unevenness.min() > _FLAT:
        return []
    height = middle[unevenness.argmin()]
    stretch = curve[np.abs(curve - height) <= _FLAT]
    return [*_inflections(curve[curve < stretch[0]]), stretch[-1], *_inflections(curve[curve > stretch[-1]])]
