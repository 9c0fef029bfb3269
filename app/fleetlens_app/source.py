"""Where a fleet comes from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from fleetlens import Fleet
    from fleetlens.io.options import ReadOptions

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
    # Uploaded files live as long as something refers to their source.
    upload_folder: TemporaryDirectory[str] | None = field(default=None, repr=False)

    def read(self) -> Fleet:
        if query := self.query:
            from fleetlens.io.live import read_prometheus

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

    def fingerprint(self) -> str:
        """Equal for two sources that would read the same, and different once a file has changed."""
        files = [
            Path(path) for path in (*self.paths, self.options.get("inventory")) if isinstance(path, Path)
        ]
        versions = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]
        return repr((self, versions))
