"""Labels over time, as stretches."""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Row ``starts[i]`` up to, but without, row ``stops[i]`` has ``labels[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray


def runs(labels: np.ndarray) -> Runs:
    """The longest stretches of one label."""
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    return Runs(starts, np.append(starts[1:], len(labels)), labels[starts])


def staircase(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """An order of the hosts of ``labels`` (hosts, steps) in which a rollout shows as stairs.

    Also returns the regime that is rolled out: the one whose rows lie latest. Hosts with most of it lead.
    """
    counts = np.bincount(labels.ravel())
    total_steps = np.bincount(labels.ravel(), np.tile(np.arange(labels.shape[1]), len(labels)))
    latest = int(np.argmax(total_steps / np.maximum(counts, 1)))
    return np.argsort(-(labels == latest).sum(axis=1), kind="stable"), latest
