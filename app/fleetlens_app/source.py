"""Where a fleet comes from."""

import sys
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from fleetlens import Fleet
    from fleetlens.io.options import ReadOptions
    from fleetlens_app.uploads import Folder

DEMO_TITLES = {"rack": "Bad rack", "errors": "Error profiles", "cluster": "Kubernetes cluster"}


@dataclass(frozen=True)
class Query:
    """What to ask of Prometheus."""

    url: str
    expressions: tuple[str, ...] = ()  # with none, the signals that are found there
    last: str = "6h"
    end: str | None = None  # ISO 8601; None is now
    match: str = ""
    signals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """Files or a query, and how to read them; with neither, a demo."""

    paths: tuple[Path, ...] = ()
    options: ReadOptions = field(default_factory=lambda: cast("ReadOptions", {}))
    query: Query | None = None
    demo: str = "rack"
    at: str | None = None  # an alert's time, as it was typed
    upload: Folder | None = field(default=None, repr=False)  # keeps uploaded files on the disk
    joined: Folder | None = field(default=None, repr=False)  # the same for an inventory that came later

    def read(self, earlier: Fleet | None = None) -> Fleet:
        """What an ``earlier`` load fetched from Prometheus is not asked for again."""
        fleet = self._read(earlier)
        if warning := fleet.receipt.warning:
            print("fleetlens:", warning, file=sys.stderr)
        return fleet

    def _read(self, earlier: Fleet | None) -> Fleet:
        if query := self.query:
            from fleetlens.io.prometheus.client import read_prometheus

            return read_prometheus(
                query.url,
                query.expressions or None,
                match=query.match,
                signals=query.signals,
                last=query.last,
                end=query.end,
                at=self.at,
                earlier=earlier,
                **self.options,
            )
        if not self.paths:
            from fleetlens_datasets.demos import DEMOS

            fleet = DEMOS[self.demo]().fleet
            if self.joined:
                from fleetlens.io.reader import with_inventory

                return with_inventory(fleet, self.options)
            return fleet
        from fleetlens.io import read

        return read(list(self.paths), **self.options)

    def pinned(self) -> Source:
        """This source with "now" made a fixed time, so that a link to it shows the same data."""
        if not self.query or self.query.end:
            return self
        from fleetlens.io.prometheus.ranges import range_end, span_seconds

        end = range_end(None, self.at, span_seconds(self.query.last), self.options.get("zone"))
        return self.ending(datetime.fromtimestamp(end, UTC))

    def ending(self, end: datetime) -> Source:
        return replace(self, query=self.query and replace(self.query, end=end.isoformat()))

    def files(self) -> list[Path]:
        return [path for path in (*self.paths, self.options.get("inventory")) if isinstance(path, Path)]

    def fingerprint(self) -> str:
        """Equal for two sources that would read the same, and different once a file has changed."""
        files = [file for path in self.files() for file in [path, *sorted(path.rglob("*"))] if file.exists()]
        versions = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        options = sorted((name, repr(value)) for name, value in self.options.items() if value is not None)
        return repr((self.paths, versions, self.query, self.demo, options))
