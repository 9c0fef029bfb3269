"""Files on their way from the browser to a private temporary folder."""

import queue
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from fleetlens import progress
from fleetlens_app.source import Source

MOST_BYTES = 2 * 10**9
_MOST_FILES = 200


class Upload:
    """The event loop calls `offer` with each chunk, while a job runs `receive`."""

    def __init__(self, files: list[tuple[str, int]]) -> None:
        """``files`` gives the name and size that the browser announced for each."""
        self._sizes = [size for _, size in files]
        self._unsent = sum(self._sizes)
        if self._unsent > MOST_BYTES or not 0 < len(files) <= _MOST_FILES or min(self._sizes) < 0:
            raise ValueError(
                f"An upload holds up to {_MOST_FILES} files and {MOST_BYTES / 1e9:g} GB; "
                "name larger ones on the command line."
            )
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        folder = TemporaryDirectory(prefix="fleetlens-")
        # A folder for each file lets two share a name. Windows paths split at either slash.
        names = [PureWindowsPath(name).name.lstrip(".") or "upload" for name, _ in files]
        paths = tuple(Path(folder.name, str(index), name) for index, name in enumerate(names))
        self._source = Source(paths, upload_folder=folder)

    def offer(self, chunk: bytes) -> None:
        self._unsent -= len(chunk)
        if self._unsent < 0:
            raise ValueError("The upload is larger than the browser announced.")
        self._chunks.put(chunk)

    def receive(self, ask_for_chunk: Callable[[], None]) -> Source:
        """Write the files, one after another."""
        received = 0
        for path, size in zip(self._source.paths, self._sizes, strict=True):
            path.parent.mkdir()
            with path.open("wb") as file:
                while file.tell() < size:
                    ask_for_chunk()
                    received += file.write(self._next_chunk(received / sum(self._sizes)))
        return self._source

    def _next_chunk(self, fraction: float) -> bytes:
        while True:
            progress.report("Uploading", fraction)
            with suppress(queue.Empty):
                return self._chunks.get(timeout=0.1)
