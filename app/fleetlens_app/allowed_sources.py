"""What the operator lets visitors open. A link names its source through this, and can reach nothing else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from fleetlens_app.source import Source

_MOST_LISTED = 500


@dataclass(frozen=True)
class AllowedSources:
    start: Source  # what a new tab opens
    prometheus: str | None = None
    folder: Path | None = None
    allowed_users: tuple[str, ...] = ()  # of an OAuth provider's

    def addressed(self, asked: Mapping[str, str]) -> Source:
        """What a tab opens at a plain address, such as /?at=14:05&match=namespace="shop"."""
        source = self.start
        # In an address, the plus of a time's offset has become a space.
        times = {
            name: re.sub(r"(T\S+) (?=\d)", r"\1+", asked[name]) for name in ("at", "end") if asked.get(name)
        }
        if query := source.query:
            given = {name: asked[name] for name in ("match", "last") if asked.get(name)}
            end = times.get("end", None if "at" in times else query.end)
            source = replace(
                source,
                query=replace(
                    query, match=given.get("match", query.match), last=given.get("last", query.last), end=end
                ),
            )
        return replace(source, at=times.get("at", source.at))

    def listing(self) -> list[str]:
        """Files in the data folder, by their path within it."""
        if not self.folder:
            return []
        names = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.*"))
        return sorted(islice(filter(self._in_folder, names), _MOST_LISTED))

    def _named(self) -> dict[str, Path]:
        """The files of the command line, by base name. Repeated names get a prefix."""
        named: dict[str, Path] = {}
        for path in self.start.files():
            named[f"{len(named)}:{path.name}" if path.name in named else path.name] = path
        return named

    def name_of(self, path: Path) -> str:
        names = {path: name for name, path in self._named().items()}
        return names.get(path) or "./" + path.relative_to(self.folder or "").as_posix()

    def path_of(self, name: str) -> Path:
        if name in (named := self._named()):
            return named[name]
        if self.folder and self._in_folder(name):
            return self.folder / name
        raise ValueError(f"This server does not offer the file {name.removeprefix('./')}.")

    def _in_folder(self, name: str) -> bool:
        """Whether a name is that of a visible file within the folder, wherever its links lead."""
        if not self.folder or Path(name).anchor or any(part.startswith(".") for part in Path(name).parts):
            return False
        path = (self.folder / name).resolve()
        return path.is_relative_to(self.folder.resolve()) and path.is_file()
