"""Where a fleet comes from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from fleetlens import Fleet
    from fleetlens.io.options import ReadOptions

DEMO_TITLES = {"rack": "Bad rack", "errors": "Error profiles"}


@dataclass(frozen=True)
class Source:
    """Files and how to read them or, with no files, a demo."""

    paths: tuple[Path, ...] = ()
    options: ReadOptions = field(default_factory=lambda: cast("ReadOptions", {}))
    demo: str = "rack"
    # Uploaded files live as long as something refers to their source.
    upload_folder: TemporaryDirectory[str] | None = field(default=None, repr=False)

    def read(self) -> Fleet:
        if not self.paths:
            from fleetlens_datasets.demos import DEMOS

            return DEMOS[self.demo]().fleet
        from fleetlens.io import read

        return read(list(self.paths), **self.options)

    def fingerprint(self) -> str:
        """Equal for two sources that would read the same, and different once a file has changed."""
        files = [
            Path(path) for path in (*self.paths, self.options.get("inventory")) if isinstance(path, Path)
        ]
        versions = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]
        return repr((self, versions))
