"""What a team has called expected, such as a nightly backup, and whether a finding is that again."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fleetlens.series.sampling import evenly
from fleetlens.triage.findings import MOST_FINDINGS
from fleetlens.triage.kinds import Kind
from fleetlens.triage.results import Examination, Finding, Span

_MOST_HOSTS = 500
_DAY, _LATENESS = 86_400, 3_600  # seconds
_GROWTH = 2  # A recurrence this many times as large, as long or as wide is news again.


class Expectation(NamedTuple):
    """A finding in terms that hold for other days. It is plain data, and is stored as such."""

    metrics: list[str]
    kind: Kind
    hosts: list[str]  # all of them, or a sample
    n_hosts: int
    cause: str | None
    time_of_day: float | None  # seconds, on the fleet's clock
    duration: float | None  # seconds or steps; none if it was not over
    size: float | None  # in the first metric

    @classmethod
    def of(cls, finding: Finding) -> Self:
        fleet = finding.fleet
        explained = len(finding.explanations) and 2 * finding.explanations["matched"][0] >= len(finding.rows)
        time_of_day = duration = size = None
        if finding.onset and isinstance(time := fleet.times[finding.onset], pd.Timestamp):
            local = time.tz_convert(fleet.receipt.zone).tz_localize(None)
            time_of_day = (local - local.normalize()).total_seconds()
        if finding.onset and finding.end:
            duration = (finding.end - finding.onset) * (fleet.receipt.step_seconds or 1)
        if finding.before is not None and finding.after is not None:
            size = abs(finding.after - finding.before)
        hosts = fleet.ids[evenly(finding.rows, _MOST_HOSTS)].tolist()
        cause = finding.explanations["text"].get(0)
        kind: Kind = "silent" if finding.kind == "gap" else finding.kind
        return cls(
            finding.metrics,
            kind,
            hosts,
            len(finding.rows),
            cause if explained else None,
            time_of_day,
            duration,
            size,
        )

    def covers(self, finding: Finding) -> bool:
        """Whether a finding is this again: the same change on the same hosts at that hour, and no worse."""
        new, fleet = self.of(finding), finding.fleet
        if (
            new.kind != self.kind
            or finding.metric not in self.metrics
            or new.n_hosts > _GROWTH * self.n_hosts
        ):
            return False
        known = np.isin(self.hosts, finding.hosts).mean() * self.n_hosts if self.hosts else 0
        same_hosts = known > new.n_hosts / 2 or (self.cause is not None and self.cause == new.cause)
        if self.time_of_day is None or new.time_of_day is None:
            on_time = self.time_of_day == new.time_of_day
        else:
            on_time = abs((new.time_of_day - self.time_of_day + _DAY / 2) % _DAY - _DAY / 2) <= _LATENESS
        lasted = ((finding.end or len(fleet.times)) - (finding.onset or 0)) * (
            fleet.receipt.step_seconds or 1
        )
        longer = self.duration is not None and lasted > _GROWTH * self.duration
        larger = finding.metric == self.metrics[0] and (new.size or 0) > _GROWTH * (self.size or np.inf)
        return bool(same_hosts and on_time and not longer and not larger)


class Mark(NamedTuple):
    id: int
    marked_at: str
    author: str
    expectation: Expectation


class Listing(NamedTuple):
    """An `Examination` with the expected findings set apart."""

    news: list[Finding]
    expected: list[tuple[Finding, list[Mark]]]
    checked: str
    context: list[str]
    complete: bool  # whether all of the data could be read
    rollouts: tuple[Span, ...]

    @property
    def verdict(self) -> str:
        """What to say if there is no news."""
        return (
            f"Nothing {'else ' * bool(self.expected)}unusual."
            if self.complete
            else "No all-clear: data is missing."
        )


def fold_expected(examination: Examination, marks: Sequence[Mark], *, complete: bool) -> Listing:
    findings, checked, context = examination
    marked = [(each, [mark for mark in marks if mark.expectation.covers(each)]) for each in findings]
    news = [finding for finding, found in marked if not found]
    return Listing(
        news[:MOST_FINDINGS],
        [pair for pair in marked if pair[1]],
        checked,
        context,
        complete,
        examination.rollouts,
    )
