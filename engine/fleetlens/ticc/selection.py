"""Choosing the number of regimes by CC-WAIC."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

import numpy as np

from fleetlens import progress
from fleetlens.compute import limit_threads, map_threads
from fleetlens.selection.choice import Score, Selection, choose, score
from fleetlens.selection.gibbs import Sampler
from fleetlens.ticc.candidates import Candidate, Candidates
from fleetlens.ticc.excerpts import excerpt, sampler_rows
from fleetlens.ticc.quick import MOST_REGIMES
from fleetlens.ticc.windows import Series

_ROWS_SCORED = 25_000
# Unless the regimes are brief, the prior expects a switch in this many times the series' length. A freer
# chain spends its spare regimes on single rows of skewed noise, which no fit of TICC would show.
_STICKINESS = 100
_FEWEST_VALUES_FOR_THREADS = 150_000
_small_series_turn = threading.Lock()


def select(candidates: Candidates) -> tuple[Candidate, Selection]:
    """Fit each K, score it by a Gibbs chain that starts from its labels, and return the one chosen.

    A long series is scored on an excerpt, and only the chosen K is fitted to all of it.
    """
    stage = _one_stage("Choosing the number of regimes", 2 * MOST_REGIMES)
    with stage as advance, _alone_if_small(candidates.series):
        scored = candidates
        if np.count_nonzero(candidates.series.usable) > _ROWS_SCORED:
            scored = candidates.on(excerpt(candidates.series, _ROWS_SCORED, candidates.rough_labels())[0])
        fits = {}
        for k in range(1, MOST_REGIMES + 1):
            if len((candidate := scored.with_regimes(k)).fit.regimes) == k:
                fits[k] = candidate
            advance(1 if k in fits else 2)
        rows = sampler_rows(scored.series, scored.seed)
        stickiness = 0 if any(each.is_brief for each in fits.values()) else _STICKINESS * len(rows.windows)

        def score_of(k: int) -> Score | None:
            states, random = fits[k].fit.labels[scored.series.usable], np.random.default_rng([scored.seed, k])
            result = score(Sampler(rows, states, k, random, stickiness=stickiness))
            advance(1)
            return result

        slowest_first = sorted(fits, reverse=True)
        scores = dict(zip(slowest_first, map_threads(score_of, slowest_first), strict=True))
    chosen, selection = choose({k: result for k in fits if (result := scores[k])})
    return fits[chosen] if scored is candidates else candidates.with_regimes(chosen), selection


@contextmanager
def _alone_if_small(series: Series) -> Iterator[None]:
    """On a small series most time is Python's, and threads that fight for its lock take twice as long."""
    if len(series.usable) * series.width >= _FEWEST_VALUES_FOR_THREADS:
        yield
        return
    while not _small_series_turn.acquire(timeout=0.1):
        progress.report()
    try:
        with limit_threads(1):
            yield
    finally:
        _small_series_turn.release()


@contextmanager
def _one_stage(stage: str, n_steps: int) -> Iterator[Callable[[int], None]]:
    """Report all the work within as ``stage``. Yields a function that counts finished steps."""
    outside = copy_context()
    finished: list[int] = []

    def relay(inner_stage: str | None, _: float) -> None:
        outside.copy().run(progress.report, inner_stage and stage, sum(finished) / n_steps)

    def advance(steps: int) -> None:
        finished.append(steps)
        progress.report(stage)

    with progress.watch(relay):
        yield advance
