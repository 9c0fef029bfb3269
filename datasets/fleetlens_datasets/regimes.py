"""The benchmark of the TICC paper (Hallac et al., KDD 2017): regimes that differ only in structure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

PAPER_SEQUENCES = ((0, 1, 0), (0, 1, 2, 1, 0), (0, 1, 2, 3, 0, 1, 2, 3), (0, 1, 1, 0, 2, 2, 2, 0))

_EDGE_PROBABILITY = 0.2
_SMALLEST_EIGENVALUE = 0.1


class RegimeSeries(NamedTuple):
    values: np.ndarray  # (steps, n)
    labels: np.ndarray  # (steps,)
    precisions: np.ndarray  # (K, nw, nw), oldest row first


def make_regimes(
    sequence: Sequence[int] = PAPER_SEQUENCES[1],
    *,
    n_channels: int = 5,
    window: int = 5,
    segment_length: int | None = None,
    uneven: bool = False,
    seed: int = 0,
) -> RegimeSeries:
    """A series of zero mean that passes through the regimes in ``sequence``, numbered from 0.

    Segments have ``segment_length`` rows, 100 K by default. If ``uneven``, each is drawn from half to one
    and a half times that, and they are then scaled to keep the same total.
    """
    random = np.random.default_rng(seed)
    n_regimes = max(sequence) + 1
    precisions = np.array([_random_precision(n_channels, window, random) for _ in range(n_regimes)])
    steps = len(sequence) * (segment_length or 100 * n_regimes)
    shares = random.uniform(0.5, 1.5, len(sequence)) if uneven else np.ones(len(sequence))
    ends = np.rint(steps * shares.cumsum() / shares.sum()).astype(int)
    labels = np.repeat(sequence, np.diff(ends, prepend=0))
    return RegimeSeries(_draw_rows(precisions, labels, n_channels, random), labels, precisions)


def _random_precision(n: int, window: int, random: np.random.Generator) -> np.ndarray:
    shape = (window, n, n)
    weights = random.uniform(0.3, 0.6, shape) * random.choice([-1, 1], shape)
    blocks = weights * (random.random(shape) < _EDGE_PROBABILITY)
    blocks[0] = np.triu(blocks[0], 1)
    upper = np.sum([np.kron(np.eye(window, k=lag), block) for lag, block in enumerate(blocks)], axis=0)
    theta = upper + upper.T
    return theta + (_SMALLEST_EIGENVALUE - np.linalg.eigvalsh(theta)[0]) * np.eye(n * window)


def _draw_rows(precisions: np.ndarray, labels: np.ndarray, n: int, random: np.random.Generator) -> np.ndarray:
    """Each row from its regime's Gaussian, given the w − 1 rows before it."""
    history = precisions.shape[1] - n
    covariances = np.linalg.inv(precisions[:, history:, history:])
    slopes = -covariances @ precisions[:, history:, :history]
    factors = np.linalg.cholesky(covariances)
    flat = np.concatenate([np.zeros(history), random.standard_normal(len(labels) * n)])
    for start, k in zip(range(history, len(flat), n), labels, strict=True):
        row = flat[start : start + n]
        row[:] = slopes[k] @ flat[start - history : start] + factors[k] @ row
    return flat[history:].reshape(-1, n)
