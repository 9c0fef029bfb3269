"""Files on their way from a browser, and the private temporary folders that keep them."""

import queue
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from weakref import WeakValueDictionary

from fleetlens import progress

MOST_BYTES = 2 * 10**9
_MOST_FILES = 200
_MOST_BYTES_KEPT = 5 * MOST_BYTES  # on the whole server
_SECONDS_KEPT = 900  # after its tab has gone, so that a reload finds it


class Folder:
    """One upload. Its files are deleted once nothing refers to it."""

    def __init__(self, files: list[tuple[str, int]], owner: str) -> None:
        """``files`` gives the name and size that the browser announced for each."""
        self.sizes, self.owner, self.token = [size for _, size in files], owner, secrets.token_urlsafe(16)
        if sum(self.sizes) > MOST_BYTES or not 0 < len(files) <= _MOST_FILES or min(self.sizes) < 0:
            raise ValueError(
                f"An upload holds up to {_MOST_FILES} files and {MOST_BYTES / 1e9:g} GB; "
                "name larger ones on the command line."
            )
        if sum(sum(folder.sizes) for folder in [self, *_folders.values()]) > _MOST_BYTES_KEPT:
            raise ValueError(
                "The server holds as many uploads as it may; try again when some tabs have closed."
            )
        self._directory = TemporaryDirectory(prefix="fleetlens-")
        # A folder for each file lets two share a name. Windows paths split at either slash.
        names = [PureWindowsPath(name).name.lstrip(".") or "upload" for name, _ in files]
        self.paths = tuple(Path(self._directory.name, str(index), name) for index, name in enumerate(names))
        _folders[self.token] = self

    def linger(self) -> None:
        """Stay a while longer, though nothing else refers to this."""
        timer = threading.Timer(_SECONDS_KEPT, lambda: self)
        timer.daemon = True
        timer.start()


_folders: WeakValueDictionary[str, Folder] = WeakValueDictionary()


def find(token: str, user: str) -> Folder:
    folder = _folders.get(token)
    if not folder or folder.owner != user:
        raise ValueError(
            "That data was uploaded by someone else, or is no more on the server; upload it again."
        )
    return folder


class Transfer:
    """The event loop calls `offer` with each chunk, while a job runs `receive`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._unsent = sum(folder.sizes)
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def offer(self, chunk: bytes) -> None:
        self._unsent -= len(chunk)
        if self._unsent < 0:
            raise ValueError("The upload is larger than the browser announced.")
        self._chunks.put(chunk)

    def receive(self, ask_for_chunk: Callable[[], None]) -> Folder:
        """Write the files, one after another."""
        folder, received = self._folder, 0
        for path, size in zip(folder.paths, folder.sizes, strict=True):
            path.parent.mkdir()
            with path.open("wb") as file:
                while file.tell() < size:
                    ask_for_chunk()
                    received += file.write(self._next_chunk(received / sum(folder.sizes)))
        return folder

    def _next_chunk(self, fraction: float) -> bytes:
        while True:
            progress.report("Uploading", fraction)
            with suppress(queue.Empty):
                return self._chunks.get(timeout=0.1)
