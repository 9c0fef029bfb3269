"""What the user has written: a title, notes, and names for sets of hosts and for regimes."""

from collections.abc import Iterable
from typing import Any

import param
from msgspec.structs import replace

from fleetlens_app.cases.links import Notes


class Annotations(param.Parameterized):
    notes = param.Parameter(default=Notes())

    def write(self, **changes: Any) -> None:
        self.notes = replace(self.notes, **changes)

    def rename(self, key: str, name: str) -> None:
        names = self.notes.names | {key: name.strip()}
        self.write(names={key: name for key, name in names.items() if name})

    def carry(self, changes: Iterable[tuple[str, str]]) -> None:
        """Pass names on from earlier keys to later ones."""
        names = self.notes.names
        carried = {later: names[earlier] for earlier, later in changes if earlier in names}
        if not carried.items() <= names.items():
            self.write(names=names | carried)

    def migrate(self, digest: str, changes: Iterable[tuple[str, str]]) -> None:
        """Move names of format 1 to their new keys. An old key tells nothing until its rows are met."""
        if self.notes.rows_of == digest:
            keys = dict(changes)
            self.write(names={keys.get(key, key): name for key, name in self.notes.names.items()})
