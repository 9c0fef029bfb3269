"""A loaded fleet and its first answers, held once however many tabs look at it."""

import threading
import zlib
from collections import deque
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

import fleetlens as fl
from fleetlens import progress
from fleetlens.compute import map_chunks
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.findings import MOST_FINDINGS, Examination, examine
from fleetlens_app.source import Source

_MOST_KEPT = 8  # answers to different questions


class Dataset:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.fleet = fleet = source.read()
        progress.report("Counting attributes")
        self.explainer = Explainer(fleet.attributes)
        self.one_machine = len(fleet) == 1 and fleet.ordered  # has regimes, and no groups
        metrics = [] if self.one_machine else fleet.metrics
        self.groupings = {
            metric: fl.Yading(ordered=fleet.ordered).fit(fleet.values(metric)) for metric in metrics
        }
        self._examinations: dict[tuple[object, ...], Examination] = {}

    def examine(self, at: int | None, window: tuple[int, int] | None, sensitivity: float) -> Examination:
        """The findings for an alert's step and a stretch: more than are listed, as some may be expected."""
        fleet, question = self.fleet, (at, window, sensitivity)
        if self.one_machine:
            return Examination([], "", [])
        if (examination := self._examinations.get(question)) is None:
            between = tuple(fleet.times[[window[0], window[1] - 1]]) if window and fleet.ordered else None
            examination = examine(
                fleet,
                None if at is None else fleet.times[at],
                between=between,
                sensitivity=sensitivity,
                explainer=self.explainer,
                groupings=self.groupings,
                most=2 * MOST_FINDINGS,
            )
            self._examinations = dict([*self._examinations.items(), (question, examination)][-_MOST_KEPT:])
        return examination

    def key_of(self, rows: np.ndarray) -> str:
        """The same for the same set of host names, wherever they stand in whichever fleet."""
        return f"{self._host_hashes[rows].sum():016x}"

    @cached_property
    def _host_hashes(self) -> np.ndarray:
        return pd.util.hash_array(self.fleet.ids.to_numpy(object), categorize=False)

    @cached_property
    def digest(self) -> str:
        """Changes when the data does, however the file was touched."""
        fleet = self.fleet
        labels = [fleet.attributes.reset_index(allow_duplicates=True), fleet.times, pd.Index(fleet.metrics)]
        sums = [_checksum(pd.util.hash_pandas_object(part).to_numpy()) for part in labels]
        for values in map(fleet.values, fleet.metrics):
            sums += map_chunks(lambda rows: _checksum(values[rows]), len(values), 4096)  # noqa: B023
        return f"{_checksum(np.array(sums, np.uint32)):08x}"


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


_loaded: WeakValueDictionary[str, Dataset] = WeakValueDictionary()
_loading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_latest: deque[Dataset] = deque(maxlen=1)  # outlives its tabs, so that the next page load is quick


def load(source: Source) -> Dataset:
    key = source.fingerprint()
    with _loading.setdefault(key, threading.Lock()):
        dataset = _loaded[key] = _loaded.get(key) or Dataset(source)
        dataset.examine(None, None, 1.0)  # under the lock, so that tabs which open at once share the work
        dataset.digest  # noqa: B018 (every link holds it, and the event loop must not wait for it)
    if not source.upload:
        _latest.append(dataset)
    return dataset
