"""What differs between two regimes: levels that moved, and dependencies gained and lost."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly.baseline import modelled_columns
from fleetlens.anomaly.moments import robust_moments
from fleetlens.anomaly.tables import learn_scale
from fleetlens.compute import serial_blas
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians, percentiles, spreads
from fleetlens.ticc import Ticc
from fleetlens.ticc.graph import partial_correlations

_ROWS_SAMPLED = 5_000
_LEAST_SPREAD = 0.1
_LEAST_STRENGTH = 0.2
_LEAST_LAGGED_STRENGTH = 0.1
_STANDARD_ERRORS = 4
# An edge is gone once less than this part of it is left.
_REMNANT = 1 / 3


class Comparison(NamedTuple):
    levels: (
        pd.DataFrame
    )  # by metric: medians `first` and `second`, `shift` in spreads, the spread's `widening`
    gained: pd.DataFrame  # `source`, `target`, `lag` and `strength` in the second regime
    lost: pd.DataFrame  # the same in the first


class Portrait(NamedTuple):
    """Some rows in brief."""

    mean: np.ndarray
    spread: np.ndarray
    links: np.ndarray  # (n, n) partial correlations
    size: float


def compare_regimes(frame: pd.DataFrame, regimes: Ticc, first: int, second: int) -> Comparison:
    """How ``second`` differs from ``first``, two of the ``regimes`` that were fitted to ``frame``.

    Edges within a row come from each regime's own rows, unshrunk, so that a difference can be tested against
    chance. Edges across rows come from the regimes' graphs.
    """
    graphs = [regimes.graph(label).query("lag > 0") for label in (first, second)]
    table = fitted_table(frame, regimes)
    samples = [table[evenly(np.flatnonzero(regimes.labels_ == k), _ROWS_SAMPLED)] for k in (first, second)]
    for label, sample in zip((first, second), samples, strict=True):
        if not len(sample):
            raise ValueError(f"Regime {label} has no rows to compare.")
    scale, modelled = learn_scale(np.vstack(samples), robust=True), modelled_columns(regimes, frame.columns)
    scaled = [scale.apply(sample) for sample in samples]
    with serial_blas():
        before, after = (portray(rows[:, modelled]) for rows in scaled)
    one, two = (percentiles(nan_for_missing(sample), [0.5])[0] for sample in samples)
    # A metric that is not modelled has its median and the deviation about that.
    means = np.array([medians(rows) for rows in scaled])
    widths = np.array(
        [spreads(rows - mean) + _LEAST_SPREAD for rows, mean in zip(scaled, means, strict=True)]
    )
    means[:, modelled], widths[:, modelled] = (before.mean, after.mean), (before.spread, after.spread)
    shift = np.where(
        np.isnan(one - two) | (one == two), 0, (means[1] - means[0]) / np.sqrt(np.mean(widths**2, axis=0))
    )
    widening = np.where(np.isnan(one - two), 1, widths[1] / widths[0])
    levels = pd.DataFrame({"first": one, "second": two, "shift": shift, "widening": widening}, frame.columns)
    return Comparison(
        levels.sort_values("shift", key=abs, ascending=False, kind="stable"),
        _edges_only_in(after, graphs[1], before, graphs[0], frame.columns[modelled]),
        _edges_only_in(before, graphs[0], after, graphs[1], frame.columns[modelled]),
    )


def fitted_table(frame: pd.DataFrame, regimes: Ticc) -> np.ndarray:
    """``frame`` as floats, checked to be of the size that ``regimes`` was fitted to."""
    if frame.shape != (len(regimes.labels_), regimes.n_features_in_):
        raise ValueError("The regimes were fitted to other data than this.")
    return frame.to_numpy(np.float64, na_value=np.nan)


def portray(values: np.ndarray) -> Portrait:
    """The portrait of ``values`` (rows, n), on the host's scale."""
    mean, covariance, usual, _ = robust_moments(evenly(values, _ROWS_SAMPLED))
    links = partial_correlations(np.linalg.inv(covariance))
    return Portrait(mean, np.sqrt(covariance.diagonal()), links, usual.sum())


def links_only_in(one: Portrait, other: Portrait) -> list[tuple[int, int]]:
    """The links of ``one`` that are, beyond chance, gone or reversed in ``other``, strongest first."""
    error = np.sqrt(sum(1 / max(side.size - len(side.mean) - 1, 1) for side in (one, other)))
    strong = abs(one.links) >= _LEAST_STRENGTH
    gone = other.links * one.links < _REMNANT * one.links**2
    certain = abs(np.arctanh(one.links) - np.arctanh(other.links)) > _STANDARD_ERRORS * error
    pairs = [(i, j) for i, j in np.argwhere(np.triu(strong & gone & certain)).tolist()]
    return sorted(pairs, key=lambda pair: -abs(one.links[pair]))


def _edges_only_in(
    one: Portrait, lagged: pd.DataFrame, other: Portrait, other_lagged: pd.DataFrame, names: pd.Index
) -> pd.DataFrame:
    edges = [(names[i], names[j], 0, one.links[i, j]) for i, j in links_only_in(one, other)]
    others = {edge[:3]: edge[3] for edge in other_lagged.itertuples(index=False)}
    for edge in lagged.itertuples(index=False):
        if (
            abs(edge.strength) >= _LEAST_LAGGED_STRENGTH
            and others.get(edge[:3], 0) / edge.strength < _REMNANT
        ):
            edges.append(tuple(edge))
    edges.sort(key=lambda edge: -abs(edge[3]))
    return pd.DataFrame(edges, columns=lagged.columns).astype({"lag": int, "strength": float})
