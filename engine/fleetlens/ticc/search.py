"""Where TICC starts from."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fleetlens.compute import map_threads
from fleetlens.ticc.alternation import Penalties
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.lasso import log_det
from fleetlens.ticc.windows import Series, moments_of

_MOST_BLOCKS = 256
_SHORTEST_BLOCK = 20
_FIRST_GROUPS = 16


class Blocks(NamedTuple):
    moments: np.ndarray
    starts: np.ndarray
    bounds: np.ndarray


class Grouping(NamedTuple):
    labels: np.ndarray
    objective: float


def cut_blocks(series: Series) -> Blocks:
    rows = np.flatnonzero(series.usable)
    pieces = np.array_split(rows, np.clip(len(rows) // _SHORTEST_BLOCK, 1, _MOST_BLOCKS))
    moments = np.array([moments_of(series, piece) for piece in pieces])
    return Blocks(moments, np.array([0] + [piece[0] for piece in pieces[1:]]), np.array([0, len(pieces)]))


def starting_labels(series: Series, blocks: Blocks, penalties: Penalties, most: int) -> list[np.ndarray]:
    """Labels for 1 to ``most`` regimes."""
    n_blocks = len(blocks.starts)
    count = min(max(_FIRST_GROUPS, 2 * most), n_blocks)
    starts = [np.arange(n_blocks) * count // n_blocks]
    paths = map_threads(lambda labels: _merge_down(blocks, labels, penalties), starts)
    found = [grouping for path in paths for grouping in path]
    lengths = np.diff(blocks.starts, append=len(series.usable))
    return [
        np.repeat(min((g for g in found if g.labels.max() < k), key=lambda g: g.objective).labels, lengths)
        for k in range(1, most + 1)
    ]


def _ridged(moments: np.ndarray, sparsity: float) -> np.ndarray:
    average = moments / moments[-1, -1]
    average.ravel()[: -1 : len(average) + 1] += sparsity
    return average


def _cost(moments: np.ndarray, sparsity: float) -> float:
    return 0.5 * moments[-1, -1] * log_det(_ridged(moments, sparsity))


def _pool(blocks: Blocks, labels: np.ndarray) -> np.ndarray:
    return np.tensordot(np.eye(labels.max() + 1)[labels].T, blocks.moments, 1)


def _settle(blocks: Blocks, labels: np.ndarray, penalties: Penalties) -> np.ndarray:
    flat = blocks.moments.reshape(len(labels), -1)
    for _ in range(10):
        forms = []
        for moments in _pool(blocks, labels):
            factor, _ = lapack.dpotrf(_ridged(moments, penalties.sparsity))
            form = np.triu(lapack.dpotri(factor)[0])
            form += np.triu(form, 1)
            form[-1, -1] += 2 * np.log(factor.diagonal()).sum() + penalties.sparsity * form[:-1, :-1].trace()
            forms.append(form.ravel())
        costs = 0.5 * flat @ np.array(forms).T
        path, _ = cheapest_path(costs.astype(np.float32), penalties.switch, blocks.bounds)
        if (path == labels).all():
            break
        labels = np.unique(path, return_inverse=True)[1]
    return labels


def _merge_down(blocks: Blocks, labels: np.ndarray, penalties: Penalties) -> list[Grouping]:
    path = []
    while True:
        labels = _settle(blocks, labels, penalties)
        pooled = _pool(blocks, labels)
        costs = [_cost(moments, penalties.sparsity) for moments in pooled]
        path.append(Grouping(labels, sum(costs) + penalties.switch * np.count_nonzero(np.diff(labels))))
        if len(pooled) == 1:
            return path
        switches = np.zeros((len(pooled), len(pooled)))
        np.add.at(switches, (labels[:-1], labels[1:]), penalties.switch)
        _, a, b = min(
            (
                _cost(pooled[a] + pooled[b], penalties.sparsity)
                - costs[a]
                - costs[b]
                - switches[a, b]
                - switches[b, a],
                a,
                b,
            )
            for b in range(len(pooled))
            for a in range(b)
        )
        labels = np.unique(np.where(labels == b, a, labels), return_inverse=True)[1]
