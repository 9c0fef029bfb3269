"""Whether two sets of odd hosts, perhaps months apart, are the same kind of trouble."""

from typing import NamedTuple

import numpy as np

from fleetlens.fleet import Fleet
from fleetlens.series.profiles import profile
from fleetlens.series.scale import percentiles

_MOST_HOSTS = 2000
_FRAMES = 12
_MOST_CATEGORIES = 50
_SHARED_HOSTS = 0.5
_MOST_DIFFERENCE = 0.25


class Signature(NamedTuple):
    """What is remembered of some hosts. It holds only what JSON can."""

    metric: str  # or its query
    hosts: list[str]  # empty if there are very many
    course: dict[str, float]  # their median less their peers', by named part of the time axis


def signature(fleet: Fleet, metric: str, rows: np.ndarray, peers: np.ndarray, onset: int | None) -> Signature:
    """Time is counted from the onset, so that the hour of an incident does not matter."""
    values = fleet.values(metric)
    gap = profile(values, rows).median - profile(values, peers).median
    if not fleet.ordered:
        largest = np.argsort(-np.nan_to_num(np.abs(gap)))[:_MOST_CATEGORIES]
        course = dict(zip(fleet.times[largest], gap[largest], strict=True))
    elif onset is None:
        course = _frames("whole", gap)
    else:
        course = _frames("before", gap[:onset]) | _frames("after", gap[onset:])
    hosts = fleet.ids[rows].tolist() if len(rows) <= _MOST_HOSTS else []
    known = {part: float(value) for part, value in course.items() if np.isfinite(value)}
    return Signature(fleet.metric(metric).query or metric, hosts, known)


def resemblance(first: Signature, second: Signature) -> str | None:
    """In what the two are alike, in words; None if they are not."""
    hosts, others = set(first.hosts), set(second.hosts)
    same_hosts = len(hosts & others) > _SHARED_HOSTS * len(hosts | others)
    parts = sorted(first.course | second.course)
    one, other = (np.array([each.course.get(part, 0) for part in parts]) for each in (first, second))
    alike = np.abs(one - other).sum() < _MOST_DIFFERENCE * (np.abs(one) + np.abs(other)).sum()
    likenesses = {
        "mostly the same hosts": same_hosts,
        "the same pattern": alike and first.metric == second.metric,
    }
    return " and ".join(text for text, holds in likenesses.items() if holds) or None


def _frames(name: str, series: np.ndarray) -> dict[str, float]:
    stretched = np.repeat(series, _FRAMES).reshape(_FRAMES, -1)
    return {f"{name} {frame}": value for frame, value in enumerate(percentiles(stretched.T, [0.5])[0])}
