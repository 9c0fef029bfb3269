"""What is normal within one regime, learned from rows that may hold anomalies."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fleetlens.anomaly.limits import Limit, habitual, learn_limit
from fleetlens.anomaly.subspace import Subspace, covariance_with_gaps, fill_gaps, principal_subspace
from fleetlens.anomaly.tables import thinned

_ROWS_SAMPLED = 10_000
_ROWS_FOR_THE_CORE = 1_500
_CORE_SHARE = 0.85
_RIDGE = 1e-4
# The spread given to a metric that is mostly constant in a regime, as a share of its spread on the host.
_IDLE_SPREAD = 0.1
# A spike is this many deviations or more. A metric that has them habitually is widened to hold them.
_SPIKE = 5.0
_HABIT = 3.0
_ROWS_A_COEFFICIENT = 15
_MOST_LAGS = 4


class Predictor(NamedTuple):
    """Predicts a row from the ``lags`` rows before it, and again from the ``lags`` rows after it."""

    lags: int
    weights: np.ndarray  # ((lags + 1) n, 2n): from a window to the whitened errors of its last and first row

    def surprises(self, windows: np.ndarray) -> np.ndarray:
        """The squared errors of the last and the first row of each centred window, (2, rows)."""
        errors = (windows @ self.weights).reshape(len(windows), 2, self.weights.shape[1] // 2)
        return np.einsum("rsn,rsn->sr", errors, errors)


class RegimeModel(NamedTuple):
    mean: np.ndarray  # (n,) on the host's scale
    spread: np.ndarray  # (n,)
    subspace: Subspace  # of the correlations
    precision: np.ndarray  # their inverse
    predictor: Predictor
    limits: tuple[Limit, Limit, Limit]  # of SPE, T² and the surprise

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Rows on the host's scale in this regime's deviations, with their gaps filled."""
        return fill_gaps((values - self.mean) / self.spread, self.precision)

    def windows(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The centred windows of ``values`` that begin at ``starts``. Gaps stay NaN."""
        width = self.predictor.lags + 1
        return (stack(values, starts, width) - np.tile(self.mean, width)) / np.tile(self.spread, width)

    def statistics(self, values: np.ndarray) -> np.ndarray:
        """SPE, T² and the surprise of consecutive rows, (3, rows).

        The surprise is the smaller of a row's errors when predicted from the past and from the future, so
        an odd row does not taint its neighbours. It is NaN unless both windows are complete.
        """
        centred = (values - self.mean) / self.spread
        out = np.full((3, len(values)), np.nan, np.float32)
        out[:2] = self.subspace.statistics(fill_gaps(centred, self.precision))
        lags = self.predictor.lags
        if (count := len(values) - lags) > lags:
            last, first = self.predictor.surprises(stack(centred, np.arange(count), lags + 1))
            out[2, lags:count] = np.minimum(last[: count - lags], first[lags:])
        return out


def stack(values: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """The ``width`` rows from each of ``starts``, side by side, oldest first."""
    return values.take(starts[:, None] + np.arange(width), axis=0).reshape(
        len(starts), width * values.shape[1]
    )


def learn_regime(values: np.ndarray, rows: np.ndarray, n_components: int | float) -> RegimeModel:
    """The model of the ``rows`` (ascending) of ``values`` (steps, n), which are on the host's scale."""
    chosen = _in_stretches(rows)
    sample = values[chosen]
    mean, covariance, usual, slack = robust_moments(sample)
    spread = np.sqrt(covariance.diagonal())
    subspace = principal_subspace(covariance / np.outer(spread, spread), n_components)
    precision = subspace.precision
    centred = ((sample - mean) / spread).astype(np.float32)
    filled = fill_gaps(centred, precision)
    complete = ~np.isnan(centred).any(axis=1)
    predictor, surprises = _learn_predictor(centred, chosen, complete, usual, slack / spread**2, precision)

    judged = complete if complete.mean() > 0.2 else slice(None)
    spe, t2 = subspace.statistics(filled[judged])
    independent = _independent_rows(filled[usual] @ subspace.axes) * len(rows) / len(chosen)
    inside, outside = np.split(np.arange(len(mean)), [subspace.kept])
    # Box's approximation: a weighted sum of squares is close to a χ² with this many degrees of freedom.
    freedom = subspace.variances[outside].sum() ** 2 / max(
        np.square(subspace.variances[outside]).sum(), 1e-30
    )
    n_coefficients = len(predictor.weights)
    limits = (
        _limit(spe, freedom, independent[outside].min(initial=len(rows)), len(mean), subspace.variances[-1]),
        _limit(t2, len(inside), np.median(independent[inside]), len(inside), 1),
        _limit(surprises, len(mean), len(surprises), n_coefficients, 1),
    )
    return RegimeModel(
        mean.astype(np.float32), spread.astype(np.float32), subspace, precision, predictor, limits
    )


def _limit(statistic: np.ndarray, freedom: float, n_rows: float, n_fitted: int, unit: float) -> Limit:
    """`learn_limit`, widened by how much worse than its own rows a model fits new ones.

    No threshold is under 5 deviations of variance ``unit``, however still the rows were.
    """
    spare = max(n_rows - n_fitted, n_fitted + 4, 12)
    threshold, power = learn_limit(statistic, freedom, spare)
    return Limit(max(threshold * (1 + 2 * n_fitted / spare), 25 * unit), power)


def _in_stretches(rows: np.ndarray, length: int = 100) -> np.ndarray:
    """A sample of ``rows`` that keeps neighbours together."""
    if len(rows) <= _ROWS_SAMPLED:
        return rows
    return thinned(rows[: len(rows) // length * length].reshape(-1, length), _ROWS_SAMPLED // length).ravel()


def robust_moments(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mean and covariance of ``sample`` (rows, n) without its anomalies.

    Also returns which rows were used, and the variance that was added to each metric. Concentration steps
    (Rousseeuw and Van Driessen 1999) find a core, and every row within the core's limit then joins it.
    """
    few = thinned(sample, _ROWS_FOR_THE_CORE).astype(np.float64)
    mean = medians(few)
    spread = medians(abs(few - mean)) / 0.6745
    least = np.where(spread > 0, spread / 2, _IDLE_SPREAD) ** 2
    least[np.isnan(few).mean(axis=0) > 0.9] = 1
    covariance = np.diag(np.maximum(spread**2, least))
    for _ in range(3):
        distances = _distances(few - mean, covariance)
        mean, covariance, _ = _moments(few[distances <= np.quantile(distances, _CORE_SHARE)], least)
    # The core is narrower than the whole.
    covariance *= max(np.median(_distances(few - mean, covariance)) / chdtri(len(mean), 0.5), 1)
    distances = _distances(sample - mean, covariance)
    usual = distances <= max(learn_limit(distances, len(mean), len(few)).threshold, np.median(distances))
    mean, covariance, slack = _moments(sample[usual], least)
    habits = _spike_variances(sample - mean, covariance)
    return mean, covariance + np.diag(habits), usual, slack + habits


def medians(rows: np.ndarray) -> np.ndarray:
    """Each column's median over the values that it has, or 0."""
    counts = np.count_nonzero(~np.isnan(rows), axis=0)
    return np.nan_to_num(np.sort(rows, axis=0)[counts // 2, np.arange(rows.shape[1])])


def _moments(rows: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    seen = ~np.isnan(rows)
    mean = np.where(seen, rows, 0).sum(axis=0, dtype=np.float64) / np.maximum(seen.sum(axis=0), 1)
    covariance = covariance_with_gaps(rows - mean)
    variances = covariance.diagonal()
    slack = np.maximum(least - variances, 0) + variances * (_RIDGE + (len(rows) < 3 * len(mean)) * 0.1)
    return mean, covariance + np.diag(slack), slack


def _distances(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(covariance)
    filled = fill_gaps(centred, precision)
    return np.einsum("rn,rn->r", filled @ precision, filled)


def _spike_variances(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The variance that makes ordinary each metric's habitual spikes, as far as the others do not explain them."""
    spikes = abs(centred) > _SPIKE * np.sqrt(covariance.diagonal())
    if not spikes.any():
        return np.zeros(len(covariance))
    precision = np.linalg.inv(covariance)
    own = fill_gaps(centred, precision) @ precision / precision.diagonal()
    heights = habitual(np.where(spikes, np.minimum(abs(own), abs(centred)), 0))
    return np.maximum((heights / _HABIT) ** 2 - 1 / precision.diagonal(), 0)


def _independent_rows(components: np.ndarray) -> np.ndarray:
    """How many independent rows each column is worth for estimating its variance, from its autocorrelation."""
    squares = np.einsum("rn,rn->n", components, components) + 1e-30
    lag = max(len(components) // 100, 1)
    near, far = (np.einsum("rn,rn->n", components[k:], components[:-k]) / squares for k in (1, lag))
    return len(components) / np.maximum((1 + near**2) / np.maximum(1 - near**2, 1e-9), 1 + 2 * lag * far**2)


def _learn_predictor(
    centred: np.ndarray,
    rows: np.ndarray,
    complete: np.ndarray,
    usual: np.ndarray,
    slack: np.ndarray,
    precision: np.ndarray,
) -> tuple[Predictor, np.ndarray]:
    """The predictor with the number of lags that BIC prefers, and its errors on the complete windows."""
    n = len(slack)

    def starts(good: np.ndarray, lags: int) -> np.ndarray:
        tally = np.append(0, good.cumsum())
        return np.flatnonzero(
            (tally[lags + 1 :] - tally[: -lags - 1] > lags) & (rows[lags:] - rows[:-lags] == lags)
        )

    best, lags = precision, 0
    for most in range(min(_MOST_LAGS, len(rows) - 1), 0, -1):
        if len(clean := starts(complete & usual, most)) >= _ROWS_A_COEFFICIENT * n * most:
            windows = stack(centred, thinned(clean, _ROWS_SAMPLED // 2), most + 1).astype(np.float64)
            covariance = windows.T @ windows / len(windows) + np.diag(np.tile(slack, most + 1))
            # The Cholesky factor's diagonal holds each row's variances given all the rows before it.
            volumes = 2 * np.log(np.linalg.cholesky(covariance).diagonal()).reshape(-1, n).sum(axis=1)
            lags = int(np.argmin(len(windows) * volumes + 3 * n * n * np.arange(most + 1)))
            if lags:
                best = np.linalg.inv(covariance[: (lags + 1) * n, : (lags + 1) * n])
            break
    ends = (slice(-n, None), slice(n))
    weights = [np.linalg.solve(np.linalg.cholesky(best[end, end]), best[end]).T for end in ends]
    predictor = Predictor(lags, np.hstack(weights).astype(np.float32))
    whole = starts(complete, lags) if lags else np.flatnonzero(complete)
    last, first = predictor.surprises(stack(centred, whole, lags + 1))
    paired = np.flatnonzero(whole[lags:] - whole[: len(whole) - lags] == lags)
    return predictor, np.minimum(last[paired], first[paired + lags])
