"""A loaded fleet, held once however many tabs look at it."""

import threading
from collections import deque
from weakref import WeakValueDictionary

from fleetlens import progress
from fleetlens.triage.categories import categorise_all
from fleetlens_app.source import Source


class Dataset:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.fleet = source.read()
        progress.report("Counting attributes")
        self.categories = categorise_all(self.fleet.attributes)


_loaded: WeakValueDictionary[str, Dataset] = WeakValueDictionary()
_loading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_latest: deque[Dataset] = deque(maxlen=1)  # outlives its tabs, so that the next page load is quick


def load(source: Source) -> Dataset:
    """The dataset of a source. An upload stays with the tab that made it."""
    if source.upload_folder:
        return Dataset(source)
    key = source.fingerprint()
    with _loading.setdefault(key, threading.Lock()):
        dataset = _loaded[key] = _loaded.get(key) or Dataset(source)
    _latest.append(dataset)
    return dataset
