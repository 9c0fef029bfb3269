"""The ways in which a series can change, behind one interface."""

from fleetlens.triage.detectors.base import Detector
from fleetlens.triage.detectors.drift import Drift, Resets
from fleetlens.triage.detectors.stalls import Flat, Silence
from fleetlens.triage.detectors.steps import LevelShift, SpreadShift

# Where several see one change, the first describes it best.
DETECTORS: tuple[Detector, ...] = (
    Silence(),
    Resets(),
    LevelShift(),
    Flat(),
    Drift(1),
    Drift(4),
    SpreadShift(),
)
