"""Which regime a row is judged in. It is not always the one that fits it best."""

import numpy as np

from fleetlens.anomaly.switches import MARGIN
from fleetlens.series.runs import runs

# A visit is brief if it is this many times shorter than the two around it, and half of any normal one.
_BRIEFER = 4
_LONGEST_BRIEF_VISIT = 100
_ROUTINE = 3  # visits
# A regime is rare below this part of an equal share of the rows.
_RARE = 0.5
# Visits have no least length if the shortest is this many times under their mean.
_IRREGULAR = 4
# A visit is a surprise if one so brief is due less than once in this many rows.
_ROWS_A_SURPRISE = 20_000


def shortest_stay(labels: np.ndarray) -> int:
    """The length of the shortest normal visit.

    Brief visits are not normal if a wide gap sets them apart from all others, unless they are the only kind
    that a recurring regime has.
    """
    starts, stops, visited = runs(labels)
    lengths = stops - starts
    longest = np.zeros(visited.max() + 1, int)
    np.maximum.at(longest, visited, lengths)
    routine = np.flatnonzero((np.bincount(visited) >= _ROUTINE) & (longest < _LONGEST_BRIEF_VISIT))
    for brief in (_LONGEST_BRIEF_VISIT // part for part in (1, 2, 4, 8)):
        merged, _ = _merge_brief_visits(lengths, visited, brief, routine)
        if _shortest(merged) >= _BRIEFER * brief:
            return _shortest(merged)
    return _shortest(lengths)


def _shortest(lengths: np.ndarray) -> int:
    # The first and last visits are cut short by the ends of the data.
    return int(lengths[1:-1].min(initial=lengths.max()))


def briefest_normal_visit(labels: np.ndarray) -> float:
    """The length from which a visit is no surprise, though ``labels`` may hold none so brief.

    A host that switches at random, after m rows on average, has a visit under l rows once in m²/l rows.
    """
    starts, stops, _ = runs(labels)
    lengths = (stops - starts)[1:-1]
    if len(lengths) < 2 * _ROUTINE or _IRREGULAR * lengths.min() > lengths.mean() > 2 * MARGIN:
        return np.inf
    return float(lengths.mean() ** 2 / _ROWS_A_SURPRISE)


def without_brief_visits(labels: np.ndarray, stay: int, spared: np.ndarray) -> np.ndarray:
    """``labels`` with each visit far shorter than ``stay`` given to the regime around it.

    Rows borrowed from another regime fit that regime well, so they stand out only in the one that they
    interrupt. Visits to the regimes in ``spared`` are left alone.
    """
    starts, stops, visited = runs(labels)
    lengths, visited = _merge_brief_visits(
        stops - starts, visited, min(stay / 2, _LONGEST_BRIEF_VISIT), spared
    )
    return np.repeat(visited, lengths)


def _merge_brief_visits(
    lengths: np.ndarray, visited: np.ndarray, limit: float, spared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    while True:
        before, length, after = lengths[:-2], lengths[1:-1], lengths[2:]
        # A stop on the way from one regime to another is less suspect than an interruption.
        limits = np.where(visited[:-2] == visited[2:], limit, limit / 2)
        brief = (length < limits) & (_BRIEFER * length < before + after) & ~np.isin(visited[1:-1], spared)
        # Of two brief neighbours, the shorter goes first.
        rank = np.concatenate([[np.inf], np.where(brief, length, np.inf), [np.inf]])
        brief &= (length < rank[:-2]) & (length <= rank[2:])
        if not brief.any():
            return lengths, visited
        hosts = visited.copy()
        hosts[1:-1][brief] = np.where(before >= after, visited[:-2], visited[2:])[brief]
        firsts, _, visited = runs(hosts)
        lengths = np.add.reduceat(lengths, firsts)


def seen_once(labels: np.ndarray) -> np.ndarray:
    """The regimes with a single visit."""
    return np.flatnonzero(np.bincount(runs(labels).labels) == 1)


def rare_regimes(labels: np.ndarray) -> np.ndarray:
    """The regimes with a single visit and far less than their share of the rows."""
    sizes, once = np.bincount(labels), seen_once(labels)
    return once[sizes[once] < _RARE * len(labels) / np.count_nonzero(sizes)]


def latest_regime(labels: np.ndarray) -> np.ndarray:
    """The last regime, if it is there for the first time and began in the second half; or nothing."""
    once = seen_once(labels)
    return once[(once == labels[-1]) & (once != labels[(len(labels) - 1) // 2])]
