"""Where the program keeps things, and writing a file whole or not at all."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_data_path


def cases_path() -> Path:
    return Path(os.getenv("FLEETLENS_CASES") or user_data_path("fleetlens") / "cases.sqlite")


@contextmanager
def open_database(path: Path, failure: str) -> Iterator[sqlite3.Connection]:
    """A connection whose errors begin with the words ``failure``."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            yield database
    except (sqlite3.Error, OSError) as error:
        raise ValueError(f"{failure}: {getattr(error, 'strerror', error)} ({path.name}).") from error


def write_whole(path: Path, contents: bytes) -> None:
    """On a failure, such as a full disk, the path holds what it held before."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which has nothing to keep
            path.write_bytes(contents)
            return
        target = path.resolve()
        draft = target.with_name(f".fleetlens-{secrets.token_hex(6)}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from error
