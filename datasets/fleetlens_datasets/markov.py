"""Gaussian hidden Markov models, the simulation of the CC-WAIC paper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class MarkovSeries(NamedTuple):
    values: np.ndarray  # (steps, n)
    labels: np.ndarray  # (steps,)


def make_markov(
    means: Sequence[float] | Sequence[Sequence[float]] = (0.0, 3.0),
    *,
    deviations: ArrayLike = 1.0,
    stay: float = 0.9,
    steps: int = 500,
    seed: int = 0,
) -> MarkovSeries:
    """Independent Gaussian noise about the mean of a hidden state.

    ``means`` is (K,) or (K, n), and ``deviations`` one number or (K,). At each step the state stays with
    probability ``stay``, and otherwise moves to any other alike.
    """
    random = np.random.default_rng(seed)
    n_states = len(means)
    jumps = (random.random(steps) >= stay) * random.integers(1, max(n_states, 2), steps)
    labels = (random.integers(n_states) + jumps.cumsum()) % n_states
    spreads = np.broadcast_to(np.asarray(deviations, float), n_states)
    return MarkovSeries(
        random.normal(np.reshape(means, (n_states, -1))[labels], spreads[labels, None]), labels
    )
