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

DEMO_TITLES = {"rack": "Bad rack", "errors": "Error profiles"}


@dataclass(frozen=True)
class Query:
    """What to ask of Prometheus."""

    url: str
    expressions: tuple[str, ...] = ()
    last: str = "6h"
    end: str | None = None  # ISO 8601; None is now


@dataclass(frozen=True)
class Source:
    """Files or a query, and how to read them; with neither, a demo."""

    paths: tuple[Path, ...] = ()
    options: ReadOptions = field(default_factory=lambda: cast("ReadOptions", {}))
    query: Query | None = None
    demo: str = "rack"
    upload: Folder | None = field(default=None, repr=False)  # keeps uploaded files on the disk

    def read(self) -> Fleet:
        from fleetlens.receipt import PARTIAL

        fleet = self._read()
        if fleet.receipt.partial:
            print("fleetlens:", PARTIAL, file=sys.stderr)
        return fleet

    def _read(self) -> Fleet:
        if query := self.query:
            from fleetlens.io.prometheus.client import read_prometheus

            return read_prometheus(
                query.url, query.expressions, last=query.last, end=query.end, **self.options
            )
        if not self.paths:
            from fleetlens_datasets.demos import DEMOS

            return DEMOS[self.demo]().fleet
        from fleetlens.io import read

        return read(list(self.paths), **self.options)

    def pinned(self) -> Source:
        """This source with "now" made a fixed time, so that a link to it shows the same data."""
        if not self.query or self.query.end:
            return self
        return replace(self, query=replace(self.query, end=datetime.now(UTC).isoformat(timespec="seconds")))

    def files(self) -> list[Path]:
        return [path for path in (*self.paths, self.options.get("inventory")) if isinstance(path, Path)]

    def fingerprint(self) -> str:
        """Equal for two sources that would read the same, and different once a file has changed."""
        files = [file for path in self.files() for file in [path, *sorted(path.rglob("*"))] if file.exists()]
        versions = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        options = sorted((name, repr(value)) for name, value in self.options.items() if value is not None)
        return repr((self.paths, versions, self.query, self.demo, options))
