"""Posterior draws for regimes that follow a Markov chain, by conjugate Gibbs sampling.

Within a regime the newest row of a window is a linear function of the rows before it, plus noise. The noise
is Student's t, so that a spare regime gains nothing by collecting outliers. The first row of a segment has
even odds of jumping straight to its regime's level, so that a step in a smooth metric counts for the regime.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fleetlens import progress
from fleetlens.waic.filtering import filter_forward, sample_backward
from fleetlens.waic.regression import log_spreads, posterior_moments, squared_noise, to_whiteners

# The values that the noise's degrees of freedom ν can take. The last is as good as Gaussian.
_FREEDOMS = np.array([3.0, 4.5, 7.0, 12.0, 25.0, 1_000.0])
# A vague gamma prior on the diagonal of the regimes' prior, which is so learnt from all of them together.
_SHAPE, _RATE = 0.5, 1e-3
# No state's density counts as less than e⁻⁸⁰ of the best, which spares the filter denormal numbers.
_LEAST_LOG_DENSITY = -80


class Observations(NamedTuple):
    """What the model sees of a series."""

    windows: np.ndarray  # (steps, width) float32: 1, the rows before, and last the newest row
    n_channels: int
    starts: np.ndarray  # (steps,) whether the row does not follow on from the one before


class Sampler:
    """A Gibbs chain that starts from ``states`` (steps,). Its attributes are the latest draw.

    Each regime has a matrix-normal inverse-Wishart prior. Each row of the transition matrix has a flat
    Dirichlet prior with ``stickiness`` more counts on staying. A ``plain`` chain is a Gaussian hidden Markov
    model: ν stays at its largest and nothing jumps.
    """

    whiteners: np.ndarray  # (K, n, width): each turns a window into its regime's standardised noise
    transitions: np.ndarray  # (K, K)

    def __init__(
        self,
        rows: Observations,
        states: np.ndarray,
        n_states: int,
        random: np.random.Generator,
        *,
        stickiness: float = 0.0,
        plain: bool = False,
    ) -> None:
        self.rows, self.states, self.n_states = rows, states.astype(np.int64), n_states
        self.freedom = float(_FREEDOMS[-1])
        self._random, self._plain = random, plain
        self._prior_counts = 1 + stickiness * np.eye(n_states)
        self._prior_diagonal = np.full(rows.windows.shape[1], 0.1)
        self._prior_freedom = rows.n_channels + 2
        self._log_constants = _log_constant(_FREEDOMS, rows.n_channels)
        self._root_weights = np.ones(len(states), np.float32)
        self._jumped = np.zeros(len(states), bool)
        # Fresh arrays of this size for every sweep would cost more in page faults than in arithmetic.
        self._staying, self._entering = np.empty((2, n_states, len(states)), np.float32)
        if not plain:
            log_jumps = _level_log_densities(rows, self.states, n_states)
            self._jump_peaks = log_jumps.max(axis=0)
            self._jumps = _exp_below(log_jumps, self._jump_peaks, _LEAST_LOG_DENSITY / 2)

    def sweep(self) -> np.ndarray:
        """Draw everything once. Returns the exact l_t = log p(y_t | y_<t, θ) of the new θ, (steps,)."""
        progress.report()
        self._draw_regimes()
        self._draw_prior()
        self._draw_transitions()
        distances = squared_noise(self.whiteners.astype(np.float32), self.rows.windows)
        if not self._plain:
            self._draw_freedom(distances)
        staying, entering, peaks = self._densities(distances)
        model = staying, entering, self.transitions, self.rows.starts
        filtered, likelihoods = filter_forward(*model)
        self.states = sample_backward(filtered, *model, self._random.random(len(filtered)))
        if not self._plain:
            self._draw_jumps(staying, entering)
            self._draw_weights(distances)
        return np.log(likelihoods) + peaks

    def switch_counts(self) -> np.ndarray:
        """How often each state is followed by each, (K, K)."""
        pairs = self.states[:-1] * self.n_states + self.states[1:]
        counts = np.bincount(pairs[~self.rows.starts[1:]], minlength=self.n_states**2)
        return counts.reshape(self.n_states, -1)

    def _draw_regimes(self) -> None:
        """With LLᵀ a regime's moments plus the prior, a draw of its whitener is [normals, Bartlett] L⁻¹."""
        n, width = self.rows.n_channels, self.rows.windows.shape[1]
        owners = np.where(self._jumped, self.n_states, self.states)
        sizes = np.bincount(owners, minlength=self.n_states)[: self.n_states]
        moments = posterior_moments(
            self.rows.windows, owners, self._root_weights, self._prior_diagonal, self.n_states
        )
        self.whiteners = self._random.standard_normal((self.n_states, n, width))
        chi_squares = self._random.chisquare(self._prior_freedom + sizes[:, None] - np.arange(n)[::-1])
        to_whiteners(self.whiteners, chi_squares, np.linalg.cholesky(moments))

    def _draw_prior(self) -> None:
        """How far each regressor is shrunk, and the scale of each channel's noise."""
        n = self.rows.n_channels
        counts = np.full(len(self._prior_diagonal), n)
        counts[-n:] = self._prior_freedom
        rates = _RATE + np.einsum("kij,kij->j", self.whiteners, self.whiteners) / 2
        self._prior_diagonal = self._random.standard_gamma(_SHAPE + self.n_states * counts / 2) / rates

    def _draw_transitions(self) -> None:
        shares = self._random.standard_gamma(self._prior_counts + self.switch_counts())
        self.transitions = shares / shares.sum(axis=1, keepdims=True)

    def _draw_freedom(self, distances: np.ndarray) -> None:
        """ν, with the weights integrated out."""
        own, n = self._own(distances)[~self._jumped], self.rows.n_channels
        odds = len(own) * self._log_constants - (_FREEDOMS + n) / 2 * log_spreads(own, _FREEDOMS)
        self.freedom = float(_FREEDOMS[np.argmax(odds + self._random.gumbel(size=len(odds)))])

    def _densities(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The filter's `staying` and `entering`, and the log of the factor taken out of each row's."""
        n = self.rows.n_channels
        log_dets = np.log(self.whiteners[:, :, -n:].diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = np.divide(distances, self.freedom, out=self._staying)
        logs += 1
        np.log(logs, out=logs)  # `log1p` is not vectorised
        logs *= -(self.freedom + n) / 2
        logs += (log_dets + _log_constant(self.freedom, n)).astype(np.float32)[:, None]
        if self._plain:
            peaks = logs.max(axis=0)
            staying = _exp_below(logs, peaks, _LEAST_LOG_DENSITY)
            return staying, staying, peaks
        peaks = np.maximum(logs.max(axis=0), self._jump_peaks)
        staying = _exp_below(logs, peaks, _LEAST_LOG_DENSITY)
        scales = _exp_below(self._jump_peaks.copy(), peaks, _LEAST_LOG_DENSITY / 2)
        entering = np.multiply(self._jumps, scales, out=self._entering)
        entering += staying
        entering *= 0.5
        return staying, entering, peaks

    def _draw_jumps(self, staying: np.ndarray, entering: np.ndarray) -> None:
        firsts = np.flatnonzero(np.diff(self.states).astype(bool) & ~self.rows.starts[1:]) + 1
        cells = self.states[firsts], firsts
        self._jumped[:] = False
        self._jumped[firsts] = self._random.random(len(firsts)) * entering[cells] > staying[cells] / 2

    def _draw_weights(self, distances: np.ndarray) -> None:
        """Student's t is a Gaussian whose precision is scaled, row by row, by a gamma weight."""
        gammas = self._random.standard_gamma((self.freedom + self.rows.n_channels) / 2, len(self.states), "f")
        self._root_weights = np.sqrt(2 * gammas / (self.freedom + self._own(distances)))

    def _own(self, distances: np.ndarray) -> np.ndarray:
        return distances.take(self.states * len(self.states) + np.arange(len(self.states)))


def _exp_below(logs: np.ndarray, peaks: np.ndarray, least: float) -> np.ndarray:
    """exp(``logs`` − ``peaks``), and no less than exp(``least``), in place."""
    logs -= peaks
    return np.exp(np.maximum(logs, np.float32(least), out=logs), out=logs)


def _log_constant(freedom: float | np.ndarray, n: int) -> np.ndarray:
    """The log density at the centre of a standard t distribution in n dimensions."""
    return gammaln((freedom + n) / 2) - gammaln(freedom / 2) - n / 2 * np.log(freedom * np.pi)


def _level_log_densities(rows: Observations, states: np.ndarray, n_states: int) -> np.ndarray:
    """Each newest row's log density under a Gaussian of each starting regime's rows, (K, steps)."""
    newest = rows.windows[:, -rows.n_channels :].astype(np.float64)
    logs = np.empty((n_states, len(newest)), np.float32)
    for k in range(n_states):
        # One imagined row of mean 0 and variance 1 gives a small regime a density too.
        members = states == k
        size = np.count_nonzero(members) + 1
        centred = newest - newest[members].sum(axis=0) / size
        root = np.linalg.cholesky((centred[members].T @ centred[members] + np.eye(rows.n_channels)) / size)
        distances = np.square(centred @ np.linalg.inv(root).T).sum(axis=1)
        logs[k] = -distances / 2 - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
    return logs
