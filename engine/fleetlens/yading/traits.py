"""What sets each group apart from the others, in words."""

from collections.abc import Sequence

import numpy as np

_MOST_TRAITS = 2
_LEAST_SHARE = 0.2  # of a group's largest difference, and of a typical group's
_ONE_WAY = 0.6  # of a difference, for it to be one of level


def traits(
    centres: np.ndarray, metrics: Sequence[str], columns: Sequence[slice], ways: tuple[str, str] | None
) -> list[str]:
    """Such as "high iowait, low requests", for each group's central frames, (groups, d).

    ``ways`` are the words for above and below the other groups, if the frames are levels.
    """
    gaps = centres - _middle(centres)
    sizes, signed = (
        np.transpose([each[:, part].sum(axis=1) for part in columns]) for each in (abs(gaps), gaps)
    )
    # One extreme group must not make the others' differences look like nothing.
    least = _LEAST_SHARE * np.median(sizes.max(axis=1))

    def trait(group: int, metric: int) -> str:
        if ways and abs(signed[group, metric]) > _ONE_WAY * sizes[group, metric]:
            return f"{ways[bool(signed[group, metric] < 0)]} {metrics[metric]}"
        return f"its own pattern of {metrics[metric]}"

    return [
        ", ".join(
            trait(group, metric)
            for metric in np.argsort(-row)[:_MOST_TRAITS]
            if row[metric] > max(least, _LEAST_SHARE * row.max())
        )
        or "middling"
        for group, row in enumerate(sizes)
    ]


def _middle(centres: np.ndarray) -> np.ndarray:
    """Midway between the lower and the upper groups, however far off the most extreme are."""
    return np.quantile(centres, [0.2, 0.8], axis=0).mean(axis=0)
