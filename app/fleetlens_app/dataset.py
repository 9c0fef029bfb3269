"""A loaded source, held once however many tabs look at it."""

import threading
from collections import deque
from weakref import WeakValueDictionary

from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.fleet import Fleet
from fleetlens_app.marks import stored_marks
from fleetlens_app.source import Source


class Dataset(FleetAnalysis):
    def __init__(self, source: Source, earlier: Fleet | None = None) -> None:
        super().__init__(source.read(earlier), stored_marks)
        self.source = source


_loaded: WeakValueDictionary[str, Dataset] = WeakValueDictionary()
_loading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_latest: deque[Dataset] = deque(maxlen=1)  # outlives its tabs, so that the next page load is quick


def load(source: Source, earlier: Fleet | None = None) -> Dataset:
    key = source.fingerprint()
    with _loading.setdefault(key, threading.Lock()):
        dataset = _loaded[key] = _loaded.get(key) or Dataset(source, earlier)
        dataset.digest  # noqa: B018 (every link holds it, and the event loop must not wait for it)
    if not (source.upload or source.joined):
        _latest.append(dataset)
    return dataset
