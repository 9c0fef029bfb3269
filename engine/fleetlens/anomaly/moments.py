"""The mean and covariance of rows that hold anomalies, spikes and gaps."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import far_quantile, habitual
from fleetlens.anomaly.subspace import covariance_with_gaps, fill_gaps
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians, spreads

_ROWS_FOR_THE_CORE = 1_500
_CORE_SHARE = 0.85
_CONCENTRATION_STEPS = 3
# Shares of each variance that are added, so that duplicate metrics and too few rows leave an inverse.
_RIDGE = 1e-4
_RIDGE_FOR_FEW_ROWS = 0.1
# The spread given to a metric that is mostly constant in a regime, as a share of its spread on the host.
_IDLE_SPREAD = 0.1
_MOSTLY_MISSING = 0.9
# A metric that habitually spikes past `_SPIKE` deviations is widened to hold those spikes at `_HABIT`.
_SPIKE = 5.0
_HABIT = 3.0


class Moments(NamedTuple):
    mean: np.ndarray  # (n,)
    covariance: np.ndarray  # (n, n)
    usual: np.ndarray  # (rows,) which rows they come from
    slack: np.ndarray  # (n,) the part of each variance that was added


def robust_moments(sample: np.ndarray) -> Moments:
    """The moments of ``sample`` (rows, n), which is on the host's scale, without its anomalies.

    Concentration steps (Rousseeuw and Van Driessen 1999) find a core, and every row within the core's limit
    then joins it.
    """
    few = evenly(sample, _ROWS_FOR_THE_CORE).astype(np.float64)
    mean = medians(few)
    spread = spreads(few - mean)
    least = np.where(spread > 0, spread / 2, _IDLE_SPREAD) ** 2
    least[np.isnan(few).mean(axis=0) > _MOSTLY_MISSING] = 1
    covariance = np.diag(np.maximum(spread**2, least))
    for _ in range(_CONCENTRATION_STEPS):
        distances = _distances(few - mean, covariance)
        size = int(_CORE_SHARE * len(few))
        mean, covariance, _ = _moments(few[distances <= np.partition(distances, size)[size]], least)
    distances = _distances(sample - mean, covariance)
    usual = distances <= far_quantile(distances, len(mean), len(few))
    mean, covariance, slack = _moments(sample[usual], least)
    habits = _spike_variances(sample - mean, covariance)
    return Moments(mean, covariance + np.diag(habits), usual, slack + habits)


def _moments(rows: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    seen = ~np.isnan(rows)
    mean = np.where(seen, rows, 0).sum(axis=0, dtype=np.float64) / np.maximum(seen.sum(axis=0), 1)
    covariance = covariance_with_gaps(rows - mean)
    variances = covariance.diagonal()
    ridge = _RIDGE_FOR_FEW_ROWS if len(rows) < 3 * len(mean) else _RIDGE
    slack = np.maximum(least - variances, 0) + ridge * variances
    return mean, covariance + np.diag(slack), slack


def _distances(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(covariance)
    filled = fill_gaps(centred, precision)
    return np.einsum("rn,rn->r", filled @ precision, filled)


def _spike_variances(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The variance that makes a metric's habitual spikes ordinary, where no other metric explains them."""
    spikes = abs(centred) > _SPIKE * np.sqrt(covariance.diagonal())
    if not spikes.any():
        return np.zeros(len(covariance))
    precision = np.linalg.inv(covariance)
    own = fill_gaps(centred, precision) @ precision / precision.diagonal()
    heights = habitual(np.where(spikes, np.minimum(abs(own), abs(centred)), 0))
    return np.maximum((heights / _HABIT) ** 2 - 1 / precision.diagonal(), 0)
