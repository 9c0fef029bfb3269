"""WAIC with a penalty that counts the covariances of neighbouring steps.

From "On WAIC for Dependent Data: A Covariance-Corrected Framework with Linear-Time Complexity".
With l_t = log p(y_t | y_<t, θ) for each posterior draw θ:

    CC-WAIC = −2 (Σ_t log mean_θ exp(l_t) − p)
    p       = (Σ_t Var_θ(l_t) + 2 Σ_{k=1..B} Σ_t Cov_θ(l_t, l_{t+k})) · N_eff / (N_eff − 1)
"""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from fleetlens import progress

_LEAST_BANDWIDTH = 3
# τ_MCMC is averaged over the log-likelihoods of this many stretches of steps: one total alone is too noisy.
_STRETCHES = 32
_VALUES_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class CcWaic:
    """A model's score, and its parts."""

    value: float  # −2 (lppd − p_eff); lower is better
    p_eff: float  # the banded penalty, times N_eff / (N_eff − 1)
    bandwidth: int  # B
    lppd: float  # Σ_t log mean_θ exp(l_t)
    p_banded: float  # the banded penalty as it comes, which can be negative
    p_plain: float  # WAIC's penalty, Σ_t Var(l_t)
    p_full: float  # Var(Σ_t l_t)
    tau: float  # the integrated autocorrelation time of l_t's posterior mean, along t
    n_eff: float  # draws / τ_MCMC
    pointwise: np.ndarray = field(repr=False)  # (steps,) each step's share of the value

    @property
    def waic(self) -> float:
        """Ordinary WAIC, on the same scale."""
        return -2 * (self.lppd - self.p_plain)


def cc_waic(log_likelihood: ArrayLike, *, bandwidth: int | Literal["auto"] = "auto") -> CcWaic:
    """Score a model by its one-step log-likelihoods, (draws, steps), in time linear in both.

    The draws are in the order of their chain. ``bandwidth`` is B, by default max(3, ⌈τ⌉ + 1).
    """
    draws = np.asarray(log_likelihood)
    if draws.dtype.kind not in "fiu":
        raise ValueError(f"The log-likelihoods must be real numbers, not {draws.dtype} values.")
    if draws.ndim != 2 or len(draws) < 2 or not draws.size:
        raise ValueError(
            f"The log-likelihoods must be a table of 2 or more draws × 1 or more steps, not {draws.shape}."
        )
    if not np.isfinite([draws.min(), draws.max()]).all():
        raise ValueError("The log-likelihoods must be finite, but some are NaN or infinite.")
    if bandwidth != "auto" and not (isinstance(bandwidth, Integral) and bandwidth >= 0):
        raise ValueError(f"The bandwidth must be a whole number of 0 or more, not {bandwidth!r}.")
    mean = draws.mean(axis=0, dtype=np.float64)
    tally = DrawTotals(mean, adaptive_bandwidth(mean) if bandwidth == "auto" else int(bandwidth))
    at_once = 1 + _VALUES_AT_ONCE // len(mean)
    for start in range(0, len(draws), at_once):
        progress.report("Scoring the model", start / len(draws))
        tally.add(draws[start : start + at_once])
    return tally.result()


def adaptive_bandwidth(mean: np.ndarray) -> int:
    """B = max(3, ⌈τ⌉ + 1), from l_t's posterior ``mean`` (steps,)."""
    return max(_LEAST_BANDWIDTH, int(np.ceil(autocorrelation_time(mean[None]))) + 1)


def autocorrelation_time(series: np.ndarray) -> float:
    """1 + 2 Σ ρ_k, pooled over ``series`` (any, length), up to the first ρ_k that is not positive."""
    length = series.shape[1]
    moved = series - series[:, :1]  # so that a constant leaves no rounding error behind
    size = fft.next_fast_len(2 * length, real=True)
    power = abs(fft.rfft(moved - moved.mean(axis=1, keepdims=True), size)) ** 2
    covariances = fft.irfft(power.sum(axis=0), size)[:length]
    leading = covariances[1 : np.argmax(np.append(covariances, 0) <= 0)]
    return float(1 + 2 * leading.sum() / covariances[0]) if covariances[0] > 0 else 1.0


class DrawTotals:
    """Running sums from which CC-WAIC follows, so that draws × steps need never be held.

    ``centre`` (steps,) is any l_t near the posterior mean. It keeps the sums of squares from losing digits.
    """

    def __init__(self, centre: np.ndarray, bandwidth: int) -> None:
        self._centre, self._bandwidth = centre, bandwidth
        self._sums, self._squares, self._products, self._likelihoods = np.zeros((4, len(centre)))
        self._peaks = np.full(len(centre), -np.inf)
        self._starts = np.unique(np.arange(_STRETCHES) * len(centre) // _STRETCHES)
        self._stretch_totals: list[np.ndarray] = []

    def add(self, draws: np.ndarray) -> None:
        """Count the next draws of l_t, (draws, steps)."""
        deviations = draws - self._centre
        self._sums += deviations.sum(axis=0)
        self._squares += np.einsum("st,st->t", deviations, deviations)
        self._products += np.einsum("st,st->t", deviations, self._following(deviations))
        self._stretch_totals.append(np.add.reduceat(deviations, self._starts, axis=1))
        peaks = np.maximum(self._peaks, deviations.max(axis=0))
        self._likelihoods *= np.exp(self._peaks - peaks)
        self._likelihoods += np.exp(deviations - peaks).sum(axis=0)
        self._peaks = peaks

    def result(self) -> CcWaic:
        totals = np.concatenate(self._stretch_totals)
        n_draws = len(totals)
        mean = self._sums / n_draws
        lppd = self._centre + self._peaks + np.log(self._likelihoods / n_draws)
        variances = (self._squares - self._sums * mean) / (n_draws - 1)
        banded = variances + 2 * (self._products - self._sums * self._following(mean)) / (n_draws - 1)
        full = totals.sum(axis=1).var(ddof=1)
        # A band of a covariance matrix can sum to less than zero. The whole of it cannot.
        penalties = banded if banded.sum() > 0 else np.full(len(banded), full / len(banded))
        n_eff = max(n_draws / autocorrelation_time(totals.T), 2.0)
        penalties = penalties * n_eff / (n_eff - 1)
        pointwise = -2 * (lppd - penalties)
        return CcWaic(
            value=float(pointwise.sum()),
            p_eff=float(penalties.sum()),
            bandwidth=self._bandwidth,
            lppd=float(lppd.sum()),
            p_banded=float(banded.sum()),
            p_plain=float(variances.sum()),
            p_full=float(full),
            tau=autocorrelation_time((self._centre + mean)[None]),
            n_eff=n_eff,
            pointwise=pointwise,
        )

    def _following(self, values: np.ndarray) -> np.ndarray:
        """The sum of the B values after each one. Running totals make its cost the same for any B."""
        running = np.cumsum(values, axis=-1)
        following = running[..., -1:] - running
        inside = max(values.shape[-1] - self._bandwidth, 0)
        following[..., :inside] = running[..., self._bandwidth :] - running[..., :inside]
        return following
