"""What a search of a fleet gives."""

from typing import NamedTuple

import pandas as pd

from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet
from fleetlens.triage.kinds import Kind


class Finding(NamedTuple):
    """Some hosts that deserve a look."""

    kind: Kind
    metric: str  # the one that shows it best
    rows: Integers  # ascending
    peers: Integers  # rows of the unaffected hosts that these were most like; none if all are affected
    onset: int | None  # a step
    score: float  # for ranking only
    explanations: pd.DataFrame  # as from `explain`
    sentence: str
    id: str  # the same in any range that shows this incident
    hosts: list[str]  # the names of the rows
    end: int | None  # the step at which it was over, if it is
    before: float | None  # the hosts' median, in the metric's unit
    after: float | None
    metrics: list[str]  # all that show it
    fleet: Fleet  # that the rows are of: the one that was searched, or one of its related fleets


class Examination(NamedTuple):
    """The findings, and what puts them in context."""

    findings: list[Finding]
    checked: str  # what was looked for, and where
    context: list[str]  # rollouts, other turnover, and what earlier days had too
