"""What a selection of hosts shares: conditions on their attributes, best first."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln

from fleetlens.arrays import Mask
from fleetlens.compute import map_threads
from fleetlens.fleet import chosen_rows
from fleetlens.text.lists import unknown_name
from fleetlens.triage.categories import Category, encode, is_identifier, to_category
from fleetlens.triage.search import CodedTable, Rule, Search
from fleetlens.triage.splits import gain

Condition = Mapping[Hashable, Any]

_COLUMNS = {
    "condition": object,
    "text": "str",
    "matched": int,
    "fine": int,
    "unexplained": int,
    "rest": int,
    "p_value": float,
    "alike": object,
}
_SIGNIFICANCE = 0.05
_LEAST_SHARE = 0.03  # of the information in the selection; less is a leaning, not an explanation
_MOST_ROWS = 5


def explain(attributes: pd.DataFrame, selected: ArrayLike) -> pd.DataFrame:
    """Rank conditions on up to three attributes by how well they pick out the selected hosts.

    Parameters
    ----------
    attributes : one row a host, indexed by host id.
    selected : one boolean a host, or a list of host ids.

    Returns
    -------
    A few rows, best first, each adding to those above it; none if nothing explains the selection.
    ``condition`` maps attributes to a value, a closed ``pd.Interval``, or None for a missing value, and
    ``text`` says it in words. ``matched`` and ``unexplained`` count the selected hosts that do and do not
    match, ``fine`` and ``rest`` the others. ``p_value`` allows for every condition that could have been
    tried. ``alike`` lists conditions that this data cannot tell apart from it.
    """
    return Explainer(attributes).explain(chosen_rows(attributes.index, selected))


class Explainer:
    """Codes the attributes once, to explain any number of selections, from any thread."""

    def __init__(self, attributes: pd.DataFrame) -> None:
        columns = dict(attributes.items())
        self._n_hosts = len(attributes)
        self._codings = dict(zip(columns, map_threads(encode, list(columns.values())), strict=True))
        self._causes = [name for name, coding in self._codings.items() if not is_identifier(coding)]
        causes = [self._codings[name] for name in self._causes]
        self._table = CodedTable(
            np.array([coding.codes for coding in causes], np.int32),
            np.array([len(coding.values) for coding in causes]),
            np.array([coding.numbers is not None for coding in causes]),
        )

    @cached_property
    def categories(self) -> dict[str, Category]:
        return {str(name): to_category(coding) for name, coding in self._codings.items()}

    def explain(self, chosen_rows: ArrayLike, among: ArrayLike | None = None) -> pd.DataFrame:
        """As `explain`, for integer rows. ``among`` limits the population to some rows."""
        chosen = self._mask(chosen_rows)
        population = np.True_ if among is None else self._mask(among)
        selected, others = np.flatnonzero(chosen & population), np.flatnonzero(~chosen & population)
        records = []
        if self._causes and len(selected) > 1 and len(others):
            search = Search(self._table, selected, others)
            rules = [rule for rule in search.run() if rule.gain >= _LEAST_SHARE * search.entropy]
            rules = [rule for rule in rules if _p_value(search, rule) <= _SIGNIFICANCE]
            records = [self._record(search, rule, rules) for rule in self._telling(search, rules)]
        return pd.DataFrame(records, columns=list(_COLUMNS)).astype(_COLUMNS)

    def matches(self, condition: Condition, rows: np.ndarray | None = None) -> Mask:
        """Whether each host, or each of some ``rows``, meets a condition."""
        mask = np.ones(self._n_hosts if rows is None else len(rows), bool)
        for name, wanted in condition.items():
            if name not in self._codings:
                raise unknown_name("attribute", name, list(map(str, self._codings)))
            codes, values, numbers = self._codings[name]
            if isinstance(wanted, str):  # perhaps a date, as a link holds it
                fits = (values.map(str) if values.dtype == object else values) == wanted
            elif not isinstance(wanted, pd.Interval):
                fits = np.zeros(len(values), bool) if pd.isna(wanted) else values == wanted
            elif numbers is None:
                raise ValueError(f"{name} does not hold numbers, so it has no ranges.")
            else:
                fits = numbers >= wanted.left if wanted.closed_left else numbers > wanted.left
                fits &= numbers <= wanted.right if wanted.closed_right else numbers < wanted.right
            mask &= np.append(np.asarray(fits, bool), pd.isna(wanted))[codes if rows is None else codes[rows]]
        return mask

    def mentions(self, text: str, rows: np.ndarray) -> Mask:
        """Whether each of ``rows`` has ``text`` within the value of an attribute, in any case."""
        found = np.zeros(len(rows), bool)
        for codes, values, _ in self._codings.values():
            found |= np.append(values.astype("str").str.contains(text, case=False, regex=False), False)[
                codes[rows]
            ]
        return found

    def _mask(self, rows: ArrayLike) -> np.ndarray:
        mask = np.zeros(self._n_hosts, bool)
        mask[np.asarray(rows, np.intp)] = True
        return mask

    def _telling(self, search: Search, rules: list[Rule]) -> list[Rule]:
        """The best rule, then those that still tell hosts apart among the ones that earlier rules do not."""
        kept: list[Rule] = []
        cells = np.zeros(self._n_hosts, np.uint8)  # one bit for each kept rule

        def tally(rule: Rule) -> list[list[float]]:
            sides = (np.bincount(cells.take(rows), minlength=2 ** len(kept)) for rows in rule[1:3])
            return [side.astype(float).tolist() for side in sides]

        totals = tally(search.root)
        for rule in rules:
            if kept:
                added = sum(map(gain, *tally(rule), *totals, strict=True))
                if added < max(search.log_tried(rule) + 3, _LEAST_SHARE * search.entropy):
                    continue
            for rows in (rule.matched, rule.fine):
                cells[rows] |= 1 << len(kept)
            kept.append(rule)
            if len(kept) == _MOST_ROWS:
                break
            totals = tally(search.root)
        return kept

    def _record(self, search: Search, rule: Rule, rivals: list[Rule]) -> tuple[Any, ...]:
        condition = self._condition(rule)
        return (
            condition,
            describe(condition),
            len(rule.matched),
            len(rule.fine),
            len(search.root.matched) - len(rule.matched),
            len(search.root.fine) - len(rule.fine),
            _p_value(search, rule),
            [describe(self._condition(other)) for other in search.alike(rule, rivals)],
        )

    def _condition(self, rule: Rule) -> Condition:
        condition: dict[Hashable, Any] = {}
        for attribute, low, high in rule.terms:
            name = self._causes[attribute]
            _, values, numbers = self._codings[name]
            if numbers is not None and low < high:
                condition[name] = pd.Interval(*numbers[[low, high]].tolist(), closed="both")
            else:
                condition[name] = values[[low]].tolist()[0] if low < len(values) else None
        return condition


def describe(condition: Condition) -> str:
    """Such as "rack = r17 and cores 8 to 16"."""
    terms = []
    for name, value in condition.items():
        if isinstance(value, pd.Interval):
            terms.append(f"{name} {_brief(value.left)} to {_brief(value.right)}")
        else:
            terms.append(f"{name} is missing" if value is None else f"{name} = {value}")
    return " and ".join(terms)


def _brief(bound: Any) -> str:
    return f"{bound:.6g}" if isinstance(bound, float) else str(bound)


def _p_value(search: Search, rule: Rule) -> float:
    """Fisher's exact test, one-sided, with a weighted Bonferroni correction."""
    n_selected, n_others = len(search.root.matched), len(search.root.fine)
    n_matching = len(rule.matched) + len(rule.fine)
    # The terms fall so fast that a few hundred hold the whole tail.
    matched = np.arange(len(rule.matched), min(n_selected, n_matching, len(rule.matched) + 300) + 1)
    ways = _log_choose(n_selected, matched) + _log_choose(n_others, n_matching - matched)
    log_tail = np.logaddexp.reduce(ways) - _log_choose(n_selected + n_others, n_matching)
    return math.exp(min(log_tail + search.log_tried(rule), 0.0))


def _log_choose(n: int, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
