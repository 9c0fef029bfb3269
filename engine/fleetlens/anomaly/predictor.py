"""A row's surprise: how far it is from what its neighbours in time predict."""

from typing import NamedTuple

import numpy as np

from fleetlens.series.sampling import evenly

MOST_LAGS = 4
_ROWS_A_COEFFICIENT = 15
_WINDOWS_SAMPLED = 5_000
# What a coefficient must gain in deviance. AIC's 2 would often keep lags that white noise does not have.
_PRICE = 3


class Predictor(NamedTuple):
    """A vector autoregression on the ``lags`` rows before a row, and another on those after it."""

    lags: int
    weights: np.ndarray  # ((lags + 1) n, 2n): from a window to the whitened errors of its last and first row

    def errors(self, centred: np.ndarray) -> np.ndarray:
        """The whitened errors of the consecutive rows ``centred`` (steps, n), as (2, steps, n).

        The first are from the past and the second from the future. They are NaN for an incomplete window.
        """
        steps, n = centred.shape
        errors = np.full((2, steps, n), np.nan, np.float32)
        if (count := steps - self.lags) > 0:
            windows = _stack(centred, np.arange(count), self.lags + 1)
            np.matmul(windows, self.weights[:, :n], out=errors[0, self.lags :])
            np.matmul(windows, self.weights[:, n:], out=errors[1, :count])
        return errors

    def interpolation_errors(self, forward: np.ndarray) -> tuple[np.ndarray, float]:
        """The whitened errors of predicting each row from both sides at once, and the whitening's log det.

        ``forward`` (steps, n) are the `errors` from the past, in lags + 1 of which each row has a part.
        """
        steps, n = forward.shape
        parts = self.weights[:, :n].reshape(-1, n, n)[::-1].transpose(0, 2, 1).reshape(-1, n)
        whitened, root = np.linalg.qr(parts)
        errors = np.full((steps, n), np.nan, np.float32)
        if (count := steps - self.lags) > 0:
            np.matmul(_stack(forward, np.arange(count), self.lags + 1), whitened, out=errors[:count])
        return errors, float(np.log(abs(root.diagonal())).sum())

    @property
    def log_det(self) -> float:
        """Of the whitening of the errors from the past."""
        n = self.weights.shape[1] // 2
        return float(np.log(self.weights[-n:, :n].diagonal()).sum())

    def innovations(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The errors from the past in the metrics' own terms, with 0 for NaN, and their precision."""
        n = centred.shape[1]
        whitening = self.weights[-n:, :n].astype(np.float64)
        return np.nan_to_num(self.errors(centred)[0]) @ np.linalg.inv(whitening), whitening @ whitening.T


def surprises(errors: np.ndarray) -> np.ndarray:
    """The smaller of each row's two squared ``errors``, so that an odd row does not taint its neighbours."""
    return np.minimum(*np.einsum("srn,srn->sr", errors, errors))


def learn_predictor(
    centred: np.ndarray, rows: np.ndarray, usual: np.ndarray, slack: np.ndarray, precision: np.ndarray
) -> Predictor:
    """Fit the ``usual`` rows of ``centred`` (rows, n), whose places in time are ``rows``.

    ``slack`` (n,) is added to the variances. With no lag worth its price, only ``precision`` is left.
    """
    n, lags = len(slack), 0
    for most in range(min(MOST_LAGS, len(rows) - 1), 0, -1):
        if len(starts := unbroken(rows, usual, most + 1)) < _ROWS_A_COEFFICIENT * n * most:
            continue
        windows = _stack(centred, evenly(starts, _WINDOWS_SAMPLED), most + 1).astype(np.float64)
        covariance = windows.T @ windows / len(windows) + np.diag(np.tile(slack, most + 1))
        # The Cholesky factor's diagonal holds each value's deviation given all the values before it.
        volumes = 2 * np.log(np.linalg.cholesky(covariance).diagonal()).reshape(-1, n).sum(axis=1)
        if lags := int(np.argmin(len(windows) * volumes + _PRICE * n * n * np.arange(most + 1))):
            precision = np.linalg.inv(covariance[: (lags + 1) * n, : (lags + 1) * n])
        break
    ends = (slice(-n, None), slice(n))
    weights = [np.linalg.solve(np.linalg.cholesky(precision[end, end]), precision[end]).T for end in ends]
    return Predictor(lags, np.hstack(weights).astype(np.float32))


def unbroken(rows: np.ndarray, good: np.ndarray, width: int) -> np.ndarray:
    """The positions in ``rows`` (ascending) at which ``width`` consecutive ``good`` rows begin."""
    count = max(len(rows) - width + 1, 0)
    tally = np.append(0, good.cumsum())
    return np.flatnonzero(
        (tally[width:] - tally[:count] == width) & (rows[width - 1 :] - rows[:count] < width)
    )


def _stack(values: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """The ``width`` rows from each of ``starts``, side by side, oldest first."""
    return values.take(starts[:, None] + np.arange(width), axis=0).reshape(len(starts), -1)
