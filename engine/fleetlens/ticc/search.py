"""Where TICC starts from: a split-and-merge search over blocks of rows.

TICC's loop only polishes its start, and the paper's start, a Gaussian mixture of single windows, is often
wrong. This search cuts the series into too many groups and merges the cheapest pair until K are left. Each
restart splits every group of the best result so far, and merges down again.
"""

from typing import NamedTuple

import numpy as np

from fleetlens import progress
from fleetlens.ticc.blocks import Blocks

_FIRST_GROUPS = 12
# Each restart looks for differences that last about this many blocks.
_SPANS = (3, 1, 9) * 2
_FRUITLESS_RESTARTS = 2
_LEAST_GAIN = 0.01  # so that rounding never counts as one
_POWER_STEPS = 4


class Grouping(NamedTuple):
    objective: float
    labels: np.ndarray  # (blocks,)


def search(blocks: Blocks, n_groups: int, switch_penalty: float, seed: int) -> np.ndarray:
    """The best labels (blocks,) that can be found with at most ``n_groups`` groups."""
    if n_groups == 1:
        return np.zeros(len(blocks), np.int64)
    random = np.random.default_rng(seed)
    n_stretches = min(max(_FIRST_GROUPS, 2 * n_groups), len(blocks))
    stretches = np.arange(len(blocks)) * n_stretches // len(blocks)
    best = _merge_down(blocks, stretches, n_groups, switch_penalty)
    last_gain = -1
    for restart, span in enumerate(_SPANS):
        progress.report("Looking for regimes", restart / len(_SPANS))
        labels = best.labels
        for _ in range(n_groups.bit_length()):
            labels = blocks.settle(_split(blocks, labels, span, random), switch_penalty)
            if labels.max() >= n_groups:
                break
        found = _merge_down(blocks, labels, n_groups, switch_penalty)
        if found.objective < best.objective - _LEAST_GAIN:
            best, last_gain = found, restart
        elif restart - last_gain == _FRUITLESS_RESTARTS:
            break
    return best.labels


def _merge_down(blocks: Blocks, labels: np.ndarray, n_groups: int, switch_penalty: float) -> Grouping:
    """Merge the pair of groups that costs least, and settle, until at most ``n_groups`` are left."""
    while True:
        labels = blocks.settle(labels, switch_penalty)
        unions = blocks.union_costs(labels)
        alone = unions.diagonal()
        switching = switch_penalty * blocks.switches(labels)
        if len(alone) <= n_groups:
            return Grouping(alone.sum() + switching.sum() / 2, labels)
        losses = unions - alone - alone[:, None] - switching
        np.fill_diagonal(losses, np.inf)
        a, b = np.unravel_index(losses.argmin(), losses.shape)
        labels = np.where(labels == b, a, labels)


def _split(blocks: Blocks, labels: np.ndarray, span: int, random: np.random.Generator) -> np.ndarray:
    """Halve every group along the direction in which its blocks' whitened moments vary most.

    This is power iteration from a random start. Smoothing over ``span`` blocks favours lasting differences,
    and taking roots and signs keeps one wild block from deciding the direction.
    """
    inverses = np.array([blocks.inverse(moments)[0] for moments in blocks.pool(labels)])

    def centred(scores: np.ndarray) -> np.ndarray:
        return scores - (np.bincount(labels, scores) / np.bincount(labels))[labels]

    sides = random.standard_normal(len(blocks))
    for _ in range(_POWER_STEPS):
        directions = inverses @ blocks.pool(labels, centred(sides) / blocks.sizes) @ inverses
        scores = centred(blocks.project(labels, directions))
        smooth = np.convolve(np.sign(scores) * np.sqrt(abs(scores)), np.ones(span))
        sides = np.sign(smooth[span // 2 :][: len(blocks)])
    return 2 * labels + (sides > 0)
