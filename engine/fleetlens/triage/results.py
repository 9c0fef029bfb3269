"""What a search of a fleet gives."""

from typing import NamedTuple, Self

import pandas as pd

from fleetlens.arrays import Integers
from fleetlens.export.frames import Tabular
from fleetlens.fleet import Fleet
from fleetlens.text.lists import listing
from fleetlens.triage.kinds import Kind

_COLUMNS = ["id", "kind", "metric", "hosts", "onset", "end", "before", "after", "sentence"]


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

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        return Findings([self])._repr_mimebundle_()


class Findings(Tabular, list[Finding]):
    """A list of findings."""

    def to_frame(self) -> pd.DataFrame:
        """With the hosts by name, and ``onset`` and ``end`` as times."""

        def time(finding: Finding, step: int | None) -> object:
            return None if step is None else finding.fleet.times[step]

        rows = [
            each._asdict() | {"onset": time(each, each.onset), "end": time(each, each.end)} for each in self
        ]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _shown(self) -> pd.DataFrame:
        table = self.to_frame().drop(columns="id")
        return table.assign(hosts=[listing(each.hosts, 3) for each in self])


class Span(str):
    """A sentence about something that went on from one step to another."""

    start: int
    last: int

    def during(self, start: int, last: int) -> Self:
        self.start, self.last = start, last
        return self


class Examination(NamedTuple):
    """The findings, and what puts them in context."""

    findings: list[Finding]
    checked: str  # what was looked for, and where
    context: list[str]  # rollouts, other turnover, and what earlier days had too

    @property
    def rollouts(self) -> tuple[Span, ...]:
        return tuple(each for each in self.context if isinstance(each, Span))
