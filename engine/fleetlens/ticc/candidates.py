"""Fits of one series with any number of regimes: the start, the main loop and the tuning of β."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetlens.ticc import defaults
from fleetlens.ticc.alternation import ROUGH, Fit, Penalties, alternate, update_and_assign
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.blocks import Blocks
from fleetlens.ticc.brief import brief_start, is_crisp
from fleetlens.ticc.excerpts import excerpt
from fleetlens.ticc.search import search
from fleetlens.ticc.windows import Series, regime_moments

MOST_REGIMES = 8  # that are ever chosen automatically
_ROWS_WITHOUT_CLOSE_UP = 12_000
_ROWS_IN_CLOSE_UP = 5_000
_HASTY_ITERATIONS = 1


class Candidate(NamedTuple):
    fit: Fit
    switch_penalty: float
    is_brief: bool = False  # whether it began from `brief_start`


class Candidates:
    """Every candidate is fitted afresh, so passing back the values that come out repeats the fit.

    A ``hasty`` one gives that up: it searches once, and makes few iterations.
    """

    def __init__(
        self, series: Series, sparsity: float, switch_penalty: float | None, seed: int, *, hasty: bool = False
    ) -> None:
        self.series, self.seed, self._hasty = series, seed, hasty
        self._sparsity, self._switch_penalty = sparsity, switch_penalty
        self._blocks = Blocks(series, sparsity)
        self._first_switch_penalty = defaults.first_switch_penalty(series)

    def with_regimes(self, n_regimes: int) -> Candidate:
        """The best fit with at most ``n_regimes`` regimes."""
        given = self._switch_penalty
        # Brief regimes have a β below log TK, so only such a given β can be meant for them.
        if given is None or given < np.log(len(self.series.usable) * n_regimes):
            lasting = self._tuned(n_regimes)
            if brief := self._brief(n_regimes, lasting):
                return brief
        return lasting if given is None else Candidate(self._from_search(n_regimes, given), given)

    def on(self, series: Series) -> Candidates:
        """The same settings for another series."""
        return Candidates(series, self._sparsity, self._switch_penalty, self.seed, hasty=self._hasty)

    def rough_labels(self) -> np.ndarray:
        """(steps,) up to `MOST_REGIMES` groups from the search alone, whose cost is bounded."""
        beta = defaults.least_switch_penalty(self.series)
        return self._blocks.row_labels(search(self._blocks, MOST_REGIMES, beta, self.seed))

    def _from_search(self, n_regimes: int, beta: float) -> Fit:
        labels = search(self._blocks, n_regimes, beta, self.seed)
        moments, penalties = self._blocks.pool(labels), Penalties(self._sparsity, beta)
        most = _HASTY_ITERATIONS if self._hasty else None
        fit = alternate(self.series, self._blocks.row_labels(labels), moments, penalties, ROUGH, most=most)

        def improved_by(blocks: Blocks) -> Fit:
            moments = blocks.pool(search(blocks, n_regimes, beta, self.seed))
            first = update_and_assign(self.series, moments, penalties, ROUGH)
            return self._continue_from(first, penalties) if first.objective < fit.objective else fit

        # Blocks that straddle switches can take up a group, which single rows then leave.
        if 1 < len(fit.regimes) < len(moments):
            fit = improved_by(self._blocks.without_switches(fit.labels))
        return improved_by(self._close_up) if n_regimes > 1 and not self._hasty and self._close_up else fit

    @cached_property
    def _close_up(self) -> Blocks | None:
        """Short blocks of an excerpt. Those of a long series are long, and blur shorter segments away."""
        if self._blocks.sizes.sum() <= _ROWS_WITHOUT_CLOSE_UP:
            return None
        part, _ = excerpt(self.series, _ROWS_IN_CLOSE_UP, np.zeros(len(self.series.usable), np.int8))
        return Blocks(part, self._sparsity)

    def _continue_from(self, first: Fit, penalties: Penalties) -> Fit:
        rows = np.flatnonzero(self.series.usable)
        moments = regime_moments(self.series, rows, first.labels, len(first.regimes))
        return alternate(self.series, first.labels, moments, penalties, ROUGH, first.regimes)

    def _relabelled(self, fit: Fit, beta: float) -> Fit:
        penalties = Penalties(self._sparsity, beta)
        return alternate(
            self.series, fit.labels, fit.moments, penalties, ROUGH, fit.regimes, most=_HASTY_ITERATIONS
        )

    def _tuned(self, n_regimes: int) -> Candidate:
        """Lower β while it leaves too few regimes, then raise it while the labels flicker."""
        beta, least = self._first_switch_penalty, defaults.least_switch_penalty(self.series)
        first = self._from_search(n_regimes, beta)
        while len(first.regimes) < n_regimes and beta > least:
            beta = max(beta / 2, least)
            first = self._from_search(n_regimes, beta)
        fit = first
        while defaults.flickers(self.series, fit, beta):
            beta *= 4 if defaults.flickers(self.series, fit, 2 * beta) else 2
            fit = self._relabelled(fit, beta) if self._hasty else self._from_search(n_regimes, beta)
        # A spare regime can collect the windows that span steep steps. The β that is rid of it may be rid of
        # the steps too, and fewer regimes are then better.
        if fit is not first and (n_spare := defaults.count_step_regimes(self.series, first.labels)):
            fewer = self._tuned(len(first.regimes) - n_spare)
            if fewer.fit.objective < cheapest_path(fit.costs, fewer.switch_penalty, self.series.bounds)[1]:
                return fewer
        return Candidate(fit, beta)

    def _brief(self, n_regimes: int, lasting: Candidate) -> Candidate | None:
        """A fit with briefer segments, if the ``lasting`` one hides any."""
        rival = lasting.fit
        if n_regimes == 1 or (
            len(rival.regimes) == n_regimes and is_crisp(self.series, rival, lasting.switch_penalty)
        ):
            return None
        if not (start := brief_start(self.series, n_regimes, rival, self.seed)):
            return None
        beta = start.switch_penalty if self._switch_penalty is None else self._switch_penalty
        penalties = Penalties(self._sparsity, beta)
        fit = self._continue_from(update_and_assign(self.series, start.moments, penalties, ROUGH), penalties)
        return Candidate(fit, beta, is_brief=True) if len(fit.regimes) == n_regimes else None
