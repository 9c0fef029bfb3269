"""When each host of a group made the change that the group went through one by one."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians, spreads

_ROWS_SAMPLED = 5_000
_USUAL, _RIDGE = 3, 0.01
_SPAN = 6  # steps on each side of a change
_LEAST_STEP = 6  # in deviations of such a contrast
_MOST_OF = 0.7  # A step counts from this share of the largest, or of the typical one.
_UNMOVED = 0.1  # The hosts that moved least at a time, this share of them, show what all did then.


class Rollout(NamedTuple):
    label: int | None  # of the regime that the hosts entered, if the regimes show the change
    entries: np.ndarray  # (hosts,) the step of each one's first change, or the number of steps for none

    @property
    def order(self) -> np.ndarray:
        return np.argsort(self.entries, kind="stable")


def find_rollout(values: np.ndarray, labels: np.ndarray) -> Rollout:
    """Of ``values`` (hosts, steps, metrics), whose regimes are ``labels`` (hosts, steps).

    What all hosts do at once, as at nightfall, is no rollout, and one regime may hide a change within it. So
    steps in the values count first. Failing those, it is the regimes that hosts enter at times of their own.
    """
    steps, n_labels = labels.shape[1], labels.max() + 1
    entries = _own_steps(values)
    if len(dated := np.flatnonzero(entries < steps)):
        before, after = (
            labels[dated, np.clip(entries[dated] + lag, 0, steps - 1)] for lag in (-_SPAN, _SPAN)
        )
    else:
        switches = np.diff(labels, prepend=labels[:, :1]) != 0
        hosts, times = np.nonzero(switches & (maximum_filter1d(switches, 2 * _SPAN + 1).mean(axis=0) <= 0.5))
        before, after = labels[hosts, times - 1], labels[hosts, times]
    inflow = np.bincount(after, minlength=n_labels) - np.bincount(before, minlength=n_labels)
    if len(dated) and not inflow.any():
        return Rollout(None, entries)
    if not inflow.any():
        inflow[_latest(labels)] = 1
    is_new = (inflow > inflow.max() / 4)[labels]
    by_regime = np.where(is_new.any(axis=1), is_new.argmax(axis=1), steps)
    return Rollout(int(inflow.argmax()), np.where(entries < steps, entries, by_regime))


def _latest(labels: np.ndarray) -> int:
    total_steps = np.bincount(labels.ravel(), np.tile(np.arange(labels.shape[1]), len(labels)))
    return int(np.argmax(total_steps / np.maximum(np.bincount(labels.ravel()), 1)))


def _own_steps(values: np.ndarray) -> np.ndarray:
    """`Rollout.entries`, for the step that most hosts make at a time of their own."""
    n_hosts, steps, n = values.shape
    entries = np.full(n_hosts, steps)
    if n_hosts < 3 or steps <= 2 * _SPAN or not n:
        return entries
    spans = np.lib.stride_tricks.sliding_window_view(values.astype(np.float64), _SPAN, axis=1).mean(axis=3)
    contrasts = np.nan_to_num(spans[:, _SPAN:] - spans[:, :-_SPAN])
    own = contrasts - medians(contrasts.reshape(n_hosts, -1)).reshape(-1, n)
    whitening = _whitening(own.reshape(-1, n))
    contrasts, own = contrasts @ whitening, own @ whitening
    loudness = np.maximum(np.median(np.linalg.norm(own, axis=2), axis=0) / n**0.5, 1)  # as during a backup
    # A host that stays put while the others move has made no step.
    sizes = np.minimum(*(np.linalg.norm(each, axis=2) for each in (own, contrasts))) / loudness
    clear = sizes > np.maximum(_LEAST_STEP + n**0.5, _MOST_OF * sizes.max(axis=1, keepdims=True))
    if not len(movers := np.flatnonzero(clear.any(axis=1))):
        return entries
    typical = np.median(own[movers, clear[movers].argmax(axis=1)], axis=0)
    along = contrasts @ typical / (typical @ typical + 1e-300)
    along -= np.clip(0, *np.quantile(along, [_UNMOVED, 1 - _UNMOVED], axis=0, method="nearest"))
    least = np.maximum(_MOST_OF, _LEAST_STEP * loudness / (np.linalg.norm(typical) + 1e-150))
    peaks = (along > least) & (along == maximum_filter1d(along, 2 * _SPAN + 1))
    return np.where(peaks.any(axis=1), peaks.argmax(axis=1) + _SPAN, steps)


def _whitening(rows: np.ndarray) -> np.ndarray:
    """What makes the usual ones of ``rows`` uncorrelated, so that a change in load counts for little."""
    scales = np.maximum(spreads(rows), rows.std(axis=0) / 10 + 1e-150)
    sample = evenly(rows, _ROWS_SAMPLED) / scales
    usual = sample[(abs(sample) < _USUAL).all(axis=1)]
    covariance = usual.T @ usual / max(len(usual), 1)
    covariance += np.diag(np.maximum(0.5 - covariance.diagonal(), _RIDGE))
    return np.linalg.cholesky(np.linalg.inv(covariance)) / scales[:, None]
