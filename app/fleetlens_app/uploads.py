"""Files on their way from a browser, and the private temporary folders that keep them."""

import queue
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from weakref import WeakValueDictionary

from fleetlens import progress

MOST_BYTES = 2 * 10**9
_MOST_FILES = 200
_CHUNK_BYTES = 4 << 20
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


class Chunk(NamedTuple):
    """A stretch of one of an upload's files. The browser sends this back beside the bytes."""

    token: str
    file: int
    start: int
    stop: int


class Transfer:
    """The event loop calls `offer` with each answer, while a job runs `receive`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._awaited: Chunk | None = None
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def offer(self, chunk: Chunk, contents: bytes) -> None:
        """Take the one chunk that was asked for. A cancelled upload's may still be on its way."""
        if chunk == self._awaited:
            self._awaited = None
            self._answers.put(contents)

    def receive(self, ask: Callable[[Chunk], None]) -> Folder:
        """Write the files, a chunk at a time, so that the server paces the upload and can stop it."""
        folder, received = self._folder, 0
        for index, (path, size) in enumerate(zip(folder.paths, folder.sizes, strict=True)):
            try:
                path.parent.mkdir()
                with path.open("wb") as file:
                    for start in range(0, size, _CHUNK_BYTES):
                        chunk = self._awaited = Chunk(
                            folder.token, index, start, min(start + _CHUNK_BYTES, size)
                        )
                        ask(chunk)
                        contents = self._answer(received / sum(folder.sizes))
                        if len(contents) != chunk.stop - start:
                            raise ValueError(
                                f"{path.name} changed or went away during its upload; try again."
                            )
                        received += file.write(contents)
            except OSError as error:
                raise ValueError(f"The server could not store {path.name}: {error.strerror}.") from error
        return folder

    def _answer(self, fraction: float) -> bytes:
        while True:
            progress.report("Uploading", fraction)
            with suppress(queue.Empty):
                return self._answers.get(timeout=0.1)
