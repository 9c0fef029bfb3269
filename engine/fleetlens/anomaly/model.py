"""What is normal within one regime, learned from rows that may hold anomalies."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import Limit, far_quantile, limit_at, spike_reach
from fleetlens.anomaly.moments import robust_moments
from fleetlens.anomaly.predictor import Predictor, learn_predictor, surprises, unbroken
from fleetlens.anomaly.subspace import Subspace, fill_gaps, principal_subspace
from fleetlens.compute import map_threads
from fleetlens.series.sampling import evenly

_ROWS_SAMPLED = 10_000
_STRETCH = 100
_FEWEST_COMPLETE = 0.2
_FEWEST_SPARE_ROWS = 12
# No threshold is under this many deviations, however still the rows were.
_LEAST_DEVIATIONS = 5
VARIANCE_KEPT = 0.95
_NU = 8
_FEWEST_ROWS = 20


class Likelihoods(NamedTuple):
    """Each row's log-density, up to a constant. NaN where a neighbour that it needs is incomplete."""

    alone: np.ndarray
    after: np.ndarray  # given the rows before it
    between: np.ndarray  # given the rows on both sides


class RegimeModel(NamedTuple):
    mean: np.ndarray  # (n,) on the host's scale
    spread: np.ndarray  # (n,)
    subspace: Subspace  # of the correlations
    precision: np.ndarray  # their inverse
    predictor: Predictor
    limits: list[Limit]  # of SPE, T² and the surprise
    optimism: float  # how much higher new rows score in surprise than those that it was learned from

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Rows on the host's scale, in this regime's deviations from its mean."""
        return (values - self.mean) / self.spread

    def centred(self, values: np.ndarray) -> np.ndarray:
        """`standardised`, with the gaps filled."""
        return fill_gaps(self.standardised(values), self.precision)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """SPE, T² and the surprise of consecutive rows, each with 1 as its threshold, (3, rows).

        Where gaps leave no surprise, the larger of the other two stands in.
        """
        centred = self.standardised(values)
        statistics = (
            *self.subspace.statistics(fill_gaps(centred, self.precision)),
            surprises(self.predictor.errors(centred)),
        )
        spe, t2, surprise = map(Limit.scores, self.limits, statistics, strict=True)
        return np.array([spe, t2, np.where(np.isnan(surprise), np.maximum(spe, t2), surprise)])

    def likelihoods(self, values: np.ndarray) -> Likelihoods:
        """Of consecutive rows. They are under Student's t, so that a spike favours no regime."""

        def log_density(distances: np.ndarray, log_det: float) -> np.ndarray:
            constant = log_det - float(np.log(self.spread).sum())
            return constant - (_NU + len(self.mean)) / 2 * np.log1p(np.maximum(distances, 0) / _NU)

        centred = self.standardised(values)
        filled = fill_gaps(centred, self.precision)
        distances = np.einsum("rn,rn->r", filled @ self.precision.astype(np.float32), filled)
        alone = log_density(distances, -float(np.log(self.subspace.variances).sum()) / 2)
        if not self.predictor.lags:
            return Likelihoods(alone, alone, alone)
        forward = self.predictor.errors(centred)[0]
        both, log_det = self.predictor.interpolation_errors(forward)
        after = log_density(np.einsum("rn,rn->r", forward, forward), self.predictor.log_det)
        return Likelihoods(alone, after, log_density(np.einsum("rn,rn->r", both, both), log_det))


def learn_models(
    values: np.ndarray, labels: np.ndarray, normal: np.ndarray, n_components: int | float = VARIANCE_KEPT
) -> dict[int, RegimeModel]:
    """A model of each regime that has enough ``normal`` (steps,) rows, or else one of them all."""
    members = {
        label: np.flatnonzero(normal & (labels == label)) for label in np.unique(labels[normal]).tolist()
    }
    members = {k: rows for k, rows in members.items() if len(rows) >= max(_FEWEST_ROWS, 2 * values.shape[1])}
    members = members or {int(np.bincount(labels[normal]).argmax()): np.flatnonzero(normal)}
    models = map_threads(
        lambda rows: learn_regime(values, rows, n_components),
        list(members.values()),
        "Learning what is normal",
    )
    return dict(zip(members, models, strict=True))


def learn_regime(
    values: np.ndarray, rows: np.ndarray, n_components: int | float = VARIANCE_KEPT
) -> RegimeModel:
    """The model of the ``rows`` (ascending) of ``values`` (steps, n), which are on the host's scale."""
    chosen = _in_stretches(rows)
    mean, covariance, usual, slack = robust_moments(values[chosen])
    n, spread = len(mean), np.sqrt(covariance.diagonal())
    subspace = principal_subspace(covariance / np.outer(spread, spread), n_components)
    precision, kept = subspace.precision, subspace.kept
    centred = ((values[chosen] - mean) / spread).astype(np.float32)
    filled, complete = fill_gaps(centred, precision), ~np.isnan(centred).any(axis=1)
    predictor = learn_predictor(centred, chosen, complete & usual, slack / spread**2, precision)

    spe, t2 = subspace.statistics(filled[complete] if complete.mean() > _FEWEST_COMPLETE else filled)
    independent = _independent_rows(filled[usual] @ subspace.axes)
    errors = predictor.errors(centred)[:, unbroken(chosen, complete, 2 * predictor.lags + 1) + predictor.lags]
    surprise = surprises(errors)
    thresholds = np.array(
        [
            _threshold(spe, subspace.variances[kept:], independent[kept:].min(initial=len(chosen)), n),
            _threshold(t2, np.ones(kept), np.median(independent[:kept]), kept),
            _threshold(surprise, np.ones(n), len(surprise), len(predictor.weights)),
        ]
    )
    peaks = np.minimum(np.square(errors[0]).max(axis=1), surprise)
    thresholds *= max((spike_reach(peaks[None], thresholds[2])[0] + n) / thresholds[2], 1)
    limits = list(map(limit_at, thresholds, (spe, t2, surprise), strict=True))
    optimism = _optimism(len(surprise), len(predictor.weights)) ** limits[2].power
    return RegimeModel(
        mean.astype(np.float32), spread.astype(np.float32), subspace, precision, predictor, limits, optimism
    )


def _threshold(statistic: np.ndarray, weights: np.ndarray, n_rows: float, n_fitted: int) -> float:
    """The threshold of a sum of squares with ``weights``, from a model of ``n_rows`` independent rows."""
    if not len(weights):
        return np.inf
    freedom = weights.sum() ** 2 / np.square(weights).sum()  # Box (1954)
    threshold = far_quantile(statistic, freedom, _spare(n_rows, n_fitted)) * _optimism(n_rows, n_fitted)
    return max(threshold, _LEAST_DEVIATIONS**2 * weights.min())


def _spare(n_rows: float, n_fitted: int) -> float:
    return max(n_rows - n_fitted, n_fitted, _FEWEST_SPARE_ROWS)


def _optimism(n_rows: float, n_fitted: int) -> float:
    """How much worse than its own rows a model with ``n_fitted`` inputs fits new ones."""
    return 1 + 2 * n_fitted / _spare(n_rows, n_fitted)


def _in_stretches(rows: np.ndarray) -> np.ndarray:
    """A sample of ``rows`` that keeps neighbours together."""
    if len(rows) <= _ROWS_SAMPLED:
        return rows
    stretches = rows[: len(rows) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    return evenly(stretches, _ROWS_SAMPLED // _STRETCH).ravel()


def _independent_rows(components: np.ndarray) -> np.ndarray:
    """How many independent rows each column is worth for estimating its variance.

    The autocorrelation at lag 1 tells that for smooth data, and a longer lag for drift under noise.
    """
    squares = np.einsum("rn,rn->n", components, components) + 1e-30
    lag = max(len(components) // 100, 1)
    near, far = (np.einsum("rn,rn->n", components[k:], components[:-k]) / squares for k in (1, lag))
    return len(components) / np.maximum((1 + near**2) / np.maximum(1 - near**2, 1e-9), 1 + 2 * lag * far**2)
