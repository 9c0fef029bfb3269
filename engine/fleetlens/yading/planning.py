"""How each metric becomes frames, decided from a few of its series."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fleetlens.row_array import RowArray
from fleetlens.yading import metrics, sampling
from fleetlens.yading.frames import Reduction

_PILOT_SIZE = 128
_PILOT_VALUES = 500_000


def plan_reductions(
    series: dict[str, RowArray], plan: Callable[[np.ndarray], Reduction], rng: np.random.Generator
) -> tuple[dict[str, Reduction], dict[str, float]]:
    """The reduction of each metric that has any value, and every metric's weight."""
    planned = {metric: _plan_from_pilot(each, plan, rng) for metric, each in series.items()}
    if not (reductions := {metric: each for metric, each in planned.items() if each}):
        raise ValueError("There is nothing to group: every value is missing.")
    weights = np.ones(1)
    if len(reductions) > 1:
        sample = sampling.draw(np.arange(len(next(iter(series.values())))), metrics.SAMPLE_SIZE, rng)
        appraisals = [
            series[metric].summarise(partial(metrics.appraise, each), [sample], "Weighing the metrics")[0]
            for metric, each in reductions.items()
        ]
        scaled, weights = metrics.weighted(list(reductions.values()), appraisals)
        reductions = dict(zip(reductions, scaled, strict=True))
    return reductions, dict.fromkeys(series, 0.0) | dict(zip(reductions, weights.tolist(), strict=True))


def _plan_from_pilot(
    series: RowArray, plan: Callable[[np.ndarray], Reduction], rng: np.random.Generator
) -> Reduction | None:
    """Plan the reduction from a few series that hold data, if any do."""
    size = int(np.clip(_PILOT_VALUES // series.array.shape[1], 16, _PILOT_SIZE))
    rows, stage = np.arange(len(series)), "Choosing the frames"
    while len(rows):
        pilot = sampling.draw(rows, size, rng)
        if reduction := series.summarise(partial(_plan_if_filled, plan), [pilot], stage)[0]:
            return reduction
        rows = np.flatnonzero(series.map(_have_data, stage)[0])
    return None


def _plan_if_filled(plan: Callable[[np.ndarray], Reduction], pilot: np.ndarray) -> Reduction | None:
    present = np.isfinite(pilot).any(axis=1)
    return plan(pilot[present]) if 2 * present.sum() >= len(pilot) else None


def _have_data(series: np.ndarray) -> tuple[np.ndarray]:
    return (np.array([np.isfinite(values).any() for values in series], bool),)
