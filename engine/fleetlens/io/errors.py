"""Why an input is refused, and the limits past which it is."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

MAX_FILE_BYTES = 8 * 2**30  # on disk, and once unpacked
MAX_WORKBOOK_BYTES = 2**30  # unpacked
MAX_WORKBOOK_CELLS = 100_000_000
MAX_CELLS = 2_500_000_000  # hosts × steps × metrics

# Metrics pack to a tenth or a twentieth. An archive that swells far more is refused before it fills memory.
MAX_PACKING_RATIO = 250
ANY_RATIO_BYTES = 256 * 2**20


class Unreadable(ValueError):
    """The cause of a refusal, as a clause that `naming` puts after the name of the file."""


class NoValues(Unreadable):
    def __init__(self) -> None:
        super().__init__("every value is missing")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn an `Unreadable` within the block into one sentence about the source ``name``."""
    try:
        yield
    except Unreadable as cause:
        raise ValueError(f"Cannot read {name}: {str(cause).rstrip('.')}.") from cause.__cause__


@contextmanager
def opening(subject: str = "it") -> Iterator[None]:
    """Turn a failure to open or unpack a file, the ``subject`` of the clause, into an `Unreadable`."""
    try:
        yield
    except FileNotFoundError as error:
        raise Unreadable("there is no such file") from error
    except PermissionError as error:
        raise Unreadable("permission is denied") from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise Unreadable(f"{subject} is damaged or cut short") from error


def quoted(text: object) -> str:
    """A cell or a name as it stands in a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def size_text(count: int) -> str:
    """A number of bytes as it stands in a message."""
    return f"{count / 2**30:.3g} GiB" if count >= 2**30 else f"{count / 2**20:.4g} MiB"
