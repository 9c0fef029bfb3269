"""Choosing the number of regimes by CC-WAIC."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from itertools import combinations

import numpy as np

from fleetlens import progress
from fleetlens.compute import limit_threads, map_threads
from fleetlens.ticc.boundaries import sharpened
from fleetlens.ticc.candidates import MOST_REGIMES, Candidate, Candidates
from fleetlens.ticc.cholesky import log_det
from fleetlens.ticc.excerpts import excerpt, sampler_rows
from fleetlens.ticc.windows import Series
from fleetlens.waic.choice import (
    HASTY,
    MOST_READABLE,
    THOROUGH,
    Choice,
    Effort,
    Score,
    choose,
    could_exceed_readable,
    score,
)
from fleetlens.waic.gibbs import Sampler

_ROWS_SCORED, ROWS_SCORED_HASTILY = (6_000, 25_000), 3_000
_WORK_A_SWEEP = 6e6  # rows × channels × width, which sets the rows within that range
# Unless the regimes are brief, the prior expects a switch in this many times the series' length. A freer
# chain spends its spare regimes on single rows of skewed noise, which no fit of TICC would show.
_STICKINESS = 100
_FRUITLESS_REGIMES = 2
_LEAST_VARIANCE = 1e-4
_FEWEST_VALUES_FOR_THREADS = 150_000
_small_series_turn = threading.Lock()


def select(candidates: Candidates) -> tuple[Candidate, Choice]:
    """Fit each K, score it by a Gibbs chain that starts from its labels, and return the one chosen."""
    stage = _one_stage("Choosing the number of regimes", 2 * MOST_REGIMES)
    with stage as advance, _alone_if_small(candidates.series):
        work_a_row = len(candidates.series.values) * candidates.series.width
        contest = _Contest(candidates, THOROUGH, int(np.clip(_WORK_A_SWEEP / work_a_row, *_ROWS_SCORED)))

        def score_and_advance(k: int) -> None:
            contest.score(k)
            advance(1)

        def compete(counts: range) -> None:
            for k in counts:
                advance(1 if contest.enter(k) else 2)
            map_threads(
                score_and_advance, [k for k in reversed(counts) if k in contest.fits]
            )  # slowest first

        compete(range(1, MOST_READABLE + 1))
        if could_exceed_readable(contest.scores):
            compete(range(MOST_READABLE + 1, MOST_REGIMES + 1))
    chosen, selection = contest.choose()
    return contest.whole_fit(chosen), selection


def select_quickly(candidates: Candidates) -> Candidate:
    """A provisional choice by the same rule, from short chains. It stops once more regimes do not pay."""
    contest, chosen = _Contest(candidates, HASTY, ROWS_SCORED_HASTILY), 1
    for k in range(1, MOST_REGIMES + 1):
        if contest.enter(k):
            contest.score(k)
            chosen, _ = contest.choose()
        elif chosen > 1:  # until then, brief regimes may yet appear, as they do only at their own K
            break
        if k - chosen >= _FRUITLESS_REGIMES:
            break
    return contest.whole_fit(chosen)


class _Contest:
    """The fits and scores of several K. A long series is scored on an excerpt."""

    def __init__(self, candidates: Candidates, effort: Effort, most_rows: int) -> None:
        self._whole = self._scored = candidates
        if np.count_nonzero(candidates.series.usable) > most_rows:
            part, _ = excerpt(candidates.series, most_rows, candidates.rough_labels())
            self._scored = candidates.on(part)
        self._rows, self._effort = sampler_rows(self._scored.series, candidates.seed), effort
        self.fits: dict[int, Candidate] = {}
        self.scores: dict[int, Score] = {}

    def enter(self, k: int) -> bool:
        """Fit ``k`` regimes. Returns whether that many different ones came out."""
        candidate = self._scored.with_regimes(k)
        if len(candidate.fit.regimes) == k and not _has_twins(candidate.fit.moments, self._rows.n_channels):
            self.fits[k] = candidate
        return k in self.fits

    def score(self, k: int) -> None:
        is_brief = any(each.is_brief for each in self.fits.values())
        stickiness = 0 if is_brief else _STICKINESS * len(self._rows.windows)
        series, fit = self._scored.series, self.fits[k].fit
        states = sharpened(series, fit.regimes, fit.labels)[series.usable]
        random = np.random.default_rng([self._scored.seed, k])
        if result := score(Sampler(self._rows, states, k, random, stickiness=stickiness), self._effort):
            self.scores[k] = result

    def choose(self) -> tuple[int, Choice]:
        return choose(dict(sorted(self.scores.items())), several_hosts=len(self._whole.series.bounds) > 2)

    def whole_fit(self, k: int) -> Candidate:
        return self.fits[k] if self._scored is self._whole else self._whole.with_regimes(k)


def _has_twins(moments: np.ndarray, n_channels: int) -> bool:
    """Whether two regimes differ by no more than AIC allows, in single rows and given the rows before."""
    constant = len(moments[0]) - 1
    newest = np.arange(constant - n_channels, constant)

    def are_alike(a: np.ndarray, b: np.ndarray, given: np.ndarray) -> bool:
        def deviance(sums: np.ndarray) -> float:
            average = sums / sums[-1, -1] + _LEAST_VARIANCE * np.eye(len(sums))
            joint, part = (log_det(average[np.ix_(at, at)]) for at in (np.r_[given, newest], given))
            return sums[-1, -1] * (joint - part)

        return deviance(a + b) - deviance(a) - deviance(b) < n_channels * (2 * len(given) + n_channels + 1)

    conditions = np.array([constant]), np.r_[: newest[0], constant]
    return any(all(are_alike(a, b, given) for given in conditions) for a, b in combinations(moments, 2))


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
