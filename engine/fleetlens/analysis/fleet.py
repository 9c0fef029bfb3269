"""A fleet with its costly answers, each worked out once and only when it is asked for."""

import threading
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.analysis.expected import Listing, Mark, fold_expected
from fleetlens.analysis.identity import Stamps, key_of, stamps_of
from fleetlens.arrays import Integers
from fleetlens.compute import map_chunks
from fleetlens.fleet import Fleet
from fleetlens.triage.categories import Category
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.findings import MOST_FINDINGS, examine
from fleetlens.triage.results import Examination
from fleetlens.triage.roles import roles_of
from fleetlens.yading import Yading

_MOST_KEPT = 8  # answers of each kind


class Question(NamedTuple):
    """What the findings depend on."""

    at: int | None = None  # the step of an alert
    window: tuple[int, int] | None = None  # steps, as start and stop
    sensitivity: float = 1.0


class FleetAnalysis:
    """Any number of threads may share one. ``marks`` gives the findings that are now called expected."""

    def __init__(self, fleet: Fleet, marks: Callable[[], Sequence[Mark]] = list) -> None:
        progress.report("Counting attributes")
        self.fleet, self._marks, self.explainer = fleet, marks, Explainer(fleet.attributes)
        self.one_machine = (
            len(fleet) == 1 and fleet.ordered and not fleet.related
        )  # has regimes, and no peers
        # Not methods: a cycle through `self` would hold the fleet's memory until the next collection.
        self.grouping: Callable[[str], Yading] = _shared(
            lambda metric: Yading(ordered=fleet.ordered).fit(fleet.values(metric))
        )
        self.examine = _shared(partial(_examine, fleet, self.explainer, self.grouping))
        self.related = {other.member: FleetAnalysis(other, marks) for other in fleet.related.values()}
        for other in self.related.values():
            other.examine, other.one_machine = self.examine, False  # one list of findings for all

    def of(self, member: str | None) -> FleetAnalysis:
        """This fleet, or the related one with such members."""
        return self.related.get(member or "", self)

    def holding(self, host: str) -> FleetAnalysis:
        return next((each for each in self.related.values() if (each.fleet.ids == host).any()), self)

    def listing(self, question: Question) -> Listing:
        return fold_expected(self.examine(question), self._marks(), complete=not self.fleet.receipt.warning)

    @cached_property
    def stamps(self) -> Stamps:
        return stamps_of(self.fleet.ids)

    @cached_property
    def roles(self) -> Category:
        return roles_of(self.fleet.ids, self.explainer.categories)

    def key_of(self, rows: Integers) -> str:
        return key_of(self.stamps[rows])

    @cached_property
    def digest(self) -> str:
        """Changes when the data does, however the file was touched."""
        fleet = self.fleet
        metrics = pd.Index([fleet.metric(name).query or name for name in fleet.metrics])
        labels = [fleet.attributes.reset_index(allow_duplicates=True), fleet.times, metrics]
        sums = [_checksum(pd.util.hash_pandas_object(part).to_numpy()) for part in labels]
        for values in map(fleet.values, fleet.metrics):
            sums += map_chunks(lambda rows: _checksum(values[rows]), len(values), 4096)  # noqa: B023
        sums += [int(other.digest, 16) for other in self.related.values()]
        return f"{_checksum(np.array(sums, np.uint32)):08x}"


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


def _examine(
    fleet: Fleet, explainer: Explainer, grouping: Callable[[str], Yading], question: Question
) -> Examination:
    at, window, sensitivity = question
    return examine(
        fleet,
        None if at is None else fleet.times[at],
        between=tuple(fleet.times[[window[0], window[1] - 1]]) if window and fleet.ordered else None,
        sensitivity=sensitivity,
        explainer=explainer,
        groupings={metric: grouping(metric) for metric in fleet.metrics if not fleet.ordered},
        most=2 * MOST_FINDINGS,  # as some may be expected
    )


def _shared[Key, Answer](work: Callable[[Key], Answer]) -> Callable[[Key], Answer]:
    """``work`` with a memory. Whoever asks what is being worked out waits for that answer."""
    remembered = lru_cache(_MOST_KEPT)(work)
    locks: WeakValueDictionary[Key, threading.Lock] = WeakValueDictionary()

    def answer(key: Key) -> Answer:
        with locks.setdefault(key, threading.Lock()):
            return remembered(key)

    return answer
