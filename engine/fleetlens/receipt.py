"""What a load understood."""

from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from fleetlens.text.lists import capitalised, listing
from fleetlens.text.numbers import counted, duration


@dataclass(frozen=True)
class Receipt:
    """What was read, and how. It holds only what JSON can; `lines` states it for people."""

    sources: tuple[str, ...] = ()
    zone: str = "UTC"  # in which to show times
    layout: str | None = None
    roles: dict[str, str] = field(default_factory=dict)  # of the columns that a user may want to correct
    columns: str | None = None  # "hosts" or "metrics", where the table can be read either way
    host_label: str = "instance"  # by which PromQL selects these hosts
    gaps: int | None = None  # cells with no value, over all metrics
    duplicates: int = 0  # samples for a cell that already had one
    conflicts: int = 0  # those duplicates that had another value
    counters: tuple[str, ...] = ()  # metrics that were turned into rates
    resets: int = 0
    partial: bool = False  # the server said that it could not reach all of the data
    failed: dict[str, str] = field(
        default_factory=dict
    )  # signals that could not be read, each with the reason
    on_request: tuple[str, ...] = ()  # the server's other metrics
    inventory: str | None = None  # how the inventory matched
    notes: tuple[str, ...] = ()

    # A Fleet fills in the rest from its own contents.
    hosts: int = 0
    metrics: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)
    member: str = "host"
    related: dict[str, int] = field(default_factory=dict)  # the sizes of related fleets, by their member
    attributes: tuple[str, ...] = ()
    steps: int = 0
    ordered: bool = True
    start: str | None = None  # ISO 8601
    end: str | None = None
    step_seconds: float | None = None

    @property
    def warning(self) -> str:
        """That data is missing, if it is."""
        causes = ["the server could not reach all of its storage"] * self.partial
        causes += (
            [f"{listing(self.failed)} could not be read, as {next(iter(self.failed.values()))}"]
            if self.failed
            else []
        )
        return f"Data is missing: {'; '.join(causes)}. Hosts and findings may be absent." if causes else ""

    def lines(self) -> list[tuple[str, str]]:
        """The whole receipt as (label, text) pairs."""
        metrics = [f"{name} ({self.units[name]})" if name in self.units else name for name in self.metrics]
        lines = [
            ("Source", listing(self.sources)),
            ("Warning", self.warning),
            ("Layout", self.layout),
            ("Columns", self._roles()),
            *(
                (f"{capitalised(noun)}s", f"{n:,}")
                for noun, n in {self.member: self.hosts, **self.related}.items()
            ),
            ("Metrics", listing(metrics)),
            *(("Query", f"{name} = {query}") for name, query in self.queries.items()),
            ("On request", listing(self.on_request)),
            ("Attributes", listing(self.attributes) or "none"),
            *self._axis(),
            *self._repairs(),
            ("Inventory", self.inventory),
            *(("Note", note) for note in self.notes),
        ]
        return [(label, text) for label, text in lines if text]

    def _roles(self) -> str:
        names: dict[str, list[str]] = {}
        for column, role in self.roles.items():
            names.setdefault(role, []).append(column)
        return "; ".join(f"{role}: {listing(columns)}" for role, columns in names.items())

    def _axis(self) -> list[tuple[str, str]]:
        if not self.ordered:
            return [("Range", f"{counted(self.steps, 'category', 'categories')} in no order")]
        if self.start is None or self.end is None:
            return [("Range", f"{counted(self.steps, 'step')} with no clock time")]
        start, end = (
            datetime.fromisoformat(end).astimezone(ZoneInfo(self.zone)) for end in (self.start, self.end)
        )
        return [
            ("Range", f"{start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S}, {counted(self.steps, 'step')}"),
            ("Step", duration(self.step_seconds) if self.step_seconds else ""),
            ("Zone", self.zone),
        ]

    def _repairs(self) -> list[tuple[str, str]]:
        if self.gaps is None:
            return []
        cells = self.hosts * self.steps * len(self.metrics)
        gaps = f"{self.gaps:,} of {cells:,} values missing ({self.gaps / max(cells, 1):.1%})"
        duplicates = f"{self.duplicates:,}, of which {self.conflicts:,} with another value; the last was kept"
        counters = f"{listing(self.counters)} turned into rates, across {counted(self.resets, 'reset')}"
        return [
            ("Gaps", gaps if self.gaps else "none"),
            ("Duplicates", duplicates if self.duplicates else "none"),
            ("Counters", counters if self.counters else ""),
        ]
