"""Which changes matter in a metric whose meaning is known."""

from fleetlens.fleet import Watch
from fleetlens.triage.detectors.base import Detector
from fleetlens.triage.symptoms import Symptom


def looks_for(watch: Watch | None, detector: Detector, size: float | None = None) -> bool:
    """Whether a detector can find news; with a ``size``, whether a change of about that size can be."""
    if watch is None:
        return True
    kinds = set(detector.kinds if size is None else [detector.kinds[size > 0]])
    large = size is None or "silent" in kinds or abs(size) >= watch.least / 2
    return bool(kinds & set(watch.kinds)) and (detector.timed or watch.gradual) and large


def weighed(symptom: Symptom, watch: Watch | None, sensitivity: float) -> Symptom | None:
    """The symptom with its metric's priority, if it matters."""
    if watch is None or symptom.kind == "absent":
        return symptom
    before, after = symptom.size[:2]
    if symptom.kind not in ("silent", "gap"):
        if before is None or after is None or symptom.kind not in watch.kinds:
            return None
        direction = "rose" if after > before else "fell"
        least = max(watch.least, watch.share * min(abs(before), abs(after))) / sensitivity
        least *= symptom.size.steps_left is None  # What will soon be full matters at any pace.
        if abs(after - before) < least or (symptom.kind == "apart" and direction != watch.kinds[0]):
            return None
    return symptom._replace(priority=watch.priority)
