"""What the operator lets visitors open. A link names its source through this, and can reach nothing else."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

from fleetlens_app import uploads
from fleetlens_app.source import DEMO_TITLES, Query, Source

_MOST_LISTED = 500
_PLAIN_OPTIONS = (
    "columns",
    "zone",
    "roles",
    "date_order",
    "decimal",
    "step",
    "separator",
    "encoding",
    "counters",
)


@dataclass(frozen=True)
class Offer:
    start: Source  # what a new tab opens
    prometheus: str | None = None
    folder: Path | None = None
    allowed_users: tuple[str, ...] = ()  # of an OAuth provider's

    def listing(self) -> list[str]:
        """Files in the data folder, by their path within it."""
        if not self.folder:
            return []
        names = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.*"))
        return sorted(islice(filter(self._in_folder, names), _MOST_LISTED))

    def describe(self, source: Source) -> dict[str, Any]:
        """A source as a link gives it: with no server path and no address."""
        options: dict[str, Any] = {name: value for name, value in source.options.items() if value is not None}
        if inventory := options.get("inventory"):
            options["inventory"] = self._name(inventory)
        if query := source.query:
            return {"queries": query.expressions, "last": query.last, "end": query.end, "options": options}
        if source.upload:
            return {"upload": source.upload.token, "options": options}
        if source.paths:
            return {"files": [self._name(path) for path in source.paths], "options": options}
        return {"demo": source.demo}

    def resolve(self, link: dict[str, Any], user: str) -> Source:
        """The source that `describe` described, if it is on offer to this user."""
        given = link.get("options", {})
        options: dict[str, Any] = {name: given[name] for name in _PLAIN_OPTIONS if name in given}
        if inventory := given.get("inventory"):
            options["inventory"] = self._path(inventory)
        source = Source(options=cast(Any, options))
        if "queries" in link:
            if not self.prometheus:
                raise ValueError("This server was started without --prometheus.")
            return replace(
                source, query=Query(self.prometheus, tuple(link["queries"]), link["last"], link["end"])
            )
        if "upload" in link:
            folder = uploads.find(link["upload"], user)
            return replace(source, paths=folder.paths, upload=folder)
        if link.get("files"):
            return replace(source, paths=tuple(map(self._path, link["files"])))
        if link["demo"] not in DEMO_TITLES:
            raise ValueError("There is no such demo.")
        return Source(demo=link["demo"])

    def _named(self) -> dict[str, Path]:
        """The files of the command line, by base name. Repeated names get a prefix."""
        named: dict[str, Path] = {}
        for path in self.start.files():
            named[f"{len(named)}:{path.name}" if path.name in named else path.name] = path
        return named

    def _name(self, path: Path) -> str:
        names = {path: name for name, path in self._named().items()}
        return names.get(path) or "./" + path.relative_to(self.folder or "").as_posix()

    def _path(self, name: str) -> Path:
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
