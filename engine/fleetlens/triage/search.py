"""A beam search for conjunctions that split the selected hosts from the rest.

A condition's merit is the log-likelihood that it gains, less a price for each term (minimum description
length), so that a term stays only if it does more than chance would.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetlens import progress
from fleetlens.triage.splits import best_splits, entropy, gain

MOST_TERMS = 3
_BEAM = 8
_VALUES_TRIED = 5
_MOST_SAMPLED = 3000
_RANGE_PRICE = 1.5  # nats for its freedom to choose its ends
_TERM_SHARE = 0.015  # In a large selection even trifles are significant: a term must add this share.
_ALIKE = math.log(20)  # The data tells two conditions apart at odds of 20 to 1.


class CodedTable(NamedTuple):
    """The attributes that may be causes. The code ``n_values`` stands for a missing value."""

    codes: np.ndarray  # (attributes, hosts) int32
    n_values: np.ndarray
    ranged: np.ndarray  # whether the codes are in numeric order


class Term(NamedTuple):
    """The hosts whose code for an attribute lies from ``low`` to ``high``, both included."""

    attribute: int
    low: int
    high: int


class Rule(NamedTuple):
    """A conjunction, and the rows that match it on each side."""

    terms: tuple[Term, ...]
    matched: np.ndarray
    fine: np.ndarray
    gain: float


class Search:
    """The rules for one selection: ``selected`` and ``others`` are rows of the table."""

    def __init__(self, table: CodedTable, selected: np.ndarray, others: np.ndarray) -> None:
        self._table = table
        self.root = Rule((), selected, others, 0.0)
        self._totals = float(len(selected)), float(len(others))
        self._rules: dict[tuple[Term, ...], Rule] = {(): self.root}
        self._term_price = math.log(len(table.codes)) + 2.5
        self.entropy = entropy(*self._totals)

    def run(self) -> list[Rule]:
        """The rules worth a look, best first."""
        found: list[Rule] = []
        beam = [self.root]
        for _ in range(MOST_TERMS):
            progress.report()
            proposed = {
                tuple(sorted((*rule.terms, term))): (saved - self._price(term), rule, term)
                for rule in beam
                for saved, term in self._splits(rule, _MOST_SAMPLED)
                if saved > rule.gain + self._term_price / 2 * bool(rule.terms)
            }
            best = sorted(proposed.values(), key=lambda proposal: -proposal[0])[: 2 * _BEAM]
            rules = self._ranked(self._extend(rule, term) for _, rule, term in best)
            found += rules
            beam = _varied(rules)
        found = self._ranked(found)
        return self._ranked(map(self._pruned, [*map(self._refitted, found[:3]), *found[3:]]))

    def merit(self, rule: Rule) -> float:
        return rule.gain * (1 - _TERM_SHARE) ** len(rule.terms) - sum(map(self._price, rule.terms))

    def log_tried(self, rule: Rule) -> float:
        """The log of the number of conditions like this one. One over that sums to under 1 over all rules."""
        ways = 2.0 ** len(rule.terms) * math.comb(len(self._table.codes), len(rule.terms))
        for attribute, low, high in rule.terms:
            n_values = float(self._table.n_values[attribute])
            ways *= (n_values + 1) * (1 + self._table.ranged[attribute]) * (n_values / 2 if low < high else 1)
        return math.log(ways)

    def alike(self, rule: Rule, rivals: list[Rule]) -> list[Rule]:
        """Rules on other attributes that pick much the same hosts, and fit as well as far as can be told."""
        rivals = list(rivals)
        for term in rule.terms:
            rest = self._without(rule, term)
            close = [other for saved, other in self._splits(rest, _MOST_SAMPLED) if saved > 0.8 * rule.gain]
            rivals += [self._pruned(self._extend(rest, other)) for other in close]
        alike = {_attributes(rule): rule}
        for rival in self._ranked(rivals):
            if rival.gain > rule.gain - _ALIKE and not any(known <= _attributes(rival) for known in alike):
                shared = len(np.intersect1d(rule.matched, rival.matched, assume_unique=True))
                if shared >= 0.8 * max(len(rule.matched), len(rival.matched)):
                    alike[_attributes(rival)] = rival
        return list(alike.values())[1:]

    def _price(self, term: Term) -> float:
        return self._term_price + _RANGE_PRICE * (term.low < term.high)

    def _ranked(self, rules: Iterable[Rule]) -> list[Rule]:
        distinct = {rule.terms: rule for rule in rules if rule.terms}
        return sorted(distinct.values(), key=lambda rule: (-self.merit(rule), rule.terms))

    def _splits(self, rule: Rule, most_rows: int, only: int | None = None) -> list[tuple[float, Term]]:
        """Terms to add to a rule, each with the gain that a sample of its rows promises."""
        first, stop = (0, len(self._table.codes)) if only is None else (only, only + 1)
        matched, fine = _sample(rule.matched, most_rows), _sample(rule.fine, most_rows)
        weights = len(rule.matched) / max(len(matched), 1), len(rule.fine) / max(len(fine), 1)
        found = np.zeros((stop - first, 1 + (2 if rule.terms else _VALUES_TRIED), 3))
        codes, n_values, ranged = (part[first:stop] for part in self._table)
        best_splits(codes, n_values, ranged, matched, fine, weights, self._totals, found)
        used = _attributes(rule)
        return [
            (saved, Term(attribute, int(low), int(high)))
            for attribute, splits in enumerate(found.tolist(), first)
            for saved, low, high in splits
            if saved > 0 and attribute not in used
        ]

    def _extend(self, rule: Rule, term: Term) -> Rule:
        terms = tuple(sorted((*rule.terms, term)))
        if terms not in self._rules:
            sides = []
            for rows in (rule.matched, rule.fine):
                codes = self._table.codes[term.attribute].take(rows)
                sides.append(rows.compress((codes >= term.low) & (codes <= term.high)))
            matched, fine = sides
            saved = gain(float(len(matched)), float(len(fine)), *self._totals)
            self._rules[terms] = Rule(terms, matched, fine, saved)
        return self._rules[terms]

    def _without(self, rule: Rule, dropped: Term) -> Rule:
        rest = self.root
        for term in rule.terms:
            rest = rest if term == dropped else self._extend(rest, term)
        return rest

    def _refitted(self, rule: Rule) -> Rule:
        """Fit each range again, on every row that the other terms leave."""
        for term in rule.terms:
            if self._table.ranged[term.attribute]:
                rest = self._without(rule, term)
                splits = self._splits(rest, self._table.codes.shape[1], term.attribute)
                rule = self._ranked([rule, *(self._extend(rest, other) for _, other in splits)])[0]
        return rule

    def _pruned(self, rule: Rule) -> Rule:
        """Drop the terms that do not pay their price."""
        if len(rule.terms) < 2:
            return rule
        shorter = self._ranked(self._without(rule, term) for term in rule.terms)[0]
        return self._pruned(shorter) if self.merit(shorter) >= self.merit(rule) else rule


def _attributes(rule: Rule) -> frozenset[int]:
    return frozenset(term.attribute for term in rule.terms)


def _varied(rules: list[Rule]) -> list[Rule]:
    """The best rules for the beam, with no more than two on the same attributes."""
    beam: list[Rule] = []
    for rule in rules:
        if sum(_attributes(other) == _attributes(rule) for other in beam) < 2:
            beam.append(rule)
    return beam[:_BEAM]


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    """Steps of the golden ratio cover the rows evenly, and keep in step with no period in the inventory."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.arange(most) * 0.6180339887498949 % 1 * len(rows)).astype(np.intp)]
