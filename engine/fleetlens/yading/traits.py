"""What sets each group apart from the others, in words."""

from collections.abc import Mapping

import numpy as np

_MOST_TRAITS = 2
_LEAST_RANK = 1 / 3  # the share of the other groups by which those below must outnumber those above


def traits(profiles: np.ndarray, columns: Mapping[str, slice], ways: tuple[str, str] | None) -> list[str]:
    """Such as "high iowait, low requests", from each group's low, median and high frames, (groups, 3, d).

    A metric counts by how many other groups lie clearly to one side, so no extreme group sets the scale.
    ``ways`` are the words for above and below, if the frames are levels.
    """
    metrics, ranks, distances = list(columns), [], []
    for part in columns.values():
        low, median, high = profiles[:, :, part].transpose(1, 0, 2).astype(np.float64)
        widths = (high - low).mean(axis=1) / 4 + 1e-9
        gaps = (median[:, None] - median) / np.add.outer(widths, widths)[:, :, None]
        levels = gaps.mean(axis=2)
        ranks.append((np.sign(levels) * (abs(levels) > 1)).sum(axis=1) / max(len(profiles) - 1, 1))
        distances.append((abs(gaps).mean(axis=2) > 1).mean(axis=1))

    def of_group(rank: np.ndarray, distance: np.ndarray) -> str:
        leading = np.argsort(-abs(rank), kind="stable")[:_MOST_TRAITS]
        if ways and (
            words := [
                f"{ways[int(rank[m] < 0)]} {metrics[m]}" for m in leading if abs(rank[m]) >= _LEAST_RANK
            ]
        ):
            return ", ".join(words)
        return f"its own course of {metrics[distance.argmax()]}" if distance.any() else "middling"

    return list(map(of_group, np.transpose(ranks), np.transpose(distances), strict=True))
