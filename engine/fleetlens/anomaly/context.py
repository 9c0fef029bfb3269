"""Which regime a row is judged in. It is not always the one that fits it best."""

import numpy as np

from fleetlens.summaries.runs import runs

# A visit is brief if it is this many times shorter than the two around it, and half of any normal one.
_BRIEFER = 4
_LONGEST_BRIEF_VISIT = 100
_MOST_IN_BRIEF_VISITS = 0.15
# A regime is rare below this part of an equal share of the rows.
_RARE = 0.5


def shortest_stay(labels: np.ndarray) -> int:
    """The length of the shortest normal visit. A few, set apart as far shorter than the rest, are not normal."""
    starts, stops, _ = runs(labels)
    lengths = stops - starts
    # The first and last visits are cut short by the ends of the data.
    lengths = np.sort(np.append(lengths[1:-1], lengths.max()))
    gaps = (lengths[1:] >= _BRIEFER * lengths[:-1]) & (
        lengths.cumsum()[:-1] < _MOST_IN_BRIEF_VISITS * len(labels)
    )
    return int(lengths[1:][gaps][-1] if gaps.any() else lengths[0])


def without_brief_visits(labels: np.ndarray, stay: int, spared: np.ndarray) -> np.ndarray:
    """``labels`` with each visit far shorter than ``stay`` given to the regime around it.

    Rows borrowed from another regime fit that regime well, so they stand out only in the one that they
    interrupt. Visits to the regimes in ``spared`` are left alone.
    """
    while True:
        starts, stops, visited = runs(labels)
        lengths = stops - starts
        before, length, after = lengths[:-2], lengths[1:-1], lengths[2:]
        brief = (_BRIEFER * length < before + after) & (length < min(stay / 2, _LONGEST_BRIEF_VISIT))
        brief &= ~np.isin(visited[1:-1], spared)
        # Of two brief neighbours, the shorter goes first. The ends may be short because they were cut.
        rank = np.concatenate([[np.inf], np.where(brief, length, np.inf), [np.inf]])
        brief &= (length < rank[:-2]) & (length <= rank[2:])
        if not brief.any():
            return labels
        visited[1:-1][brief] = np.where(before >= after, visited[:-2], visited[2:])[brief]
        labels = np.repeat(visited, lengths)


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
