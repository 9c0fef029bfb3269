import errno
from pathlib import Path

import numpy as np
import pytest

from fleetlens_app.uploads import Folder, Transfer

FILES = [np.random.default_rng(0).bytes(9_000_000), b"", b"host,cpu\n"]


def upload(answer):
    """Receive FILES from a browser that gives the answers ``answer(chunk, contents)`` to each request."""
    transfer = Transfer(Folder([("load.csv", len(contents)) for contents in FILES], owner=""))

    def ask(chunk):
        for reply in answer(chunk, FILES[chunk.file][chunk.start : chunk.stop]):
            transfer.offer(*reply)

    return transfer.receive(ask)


def test_repeated_chunks_and_those_of_an_earlier_upload_never_reach_the_files():
    folder = upload(
        lambda chunk, contents: [
            (chunk._replace(token="earlier"), contents[::-1]),
            (chunk, contents),
            (chunk, contents),
        ]
    )
    assert [path.read_bytes() for path in folder.paths] == FILES


@pytest.mark.parametrize("spoil", [lambda contents: contents[:-1], lambda contents: contents + b"more"])
def test_a_file_of_another_size_than_announced_is_refused(spoil):
    with pytest.raises(ValueError, match=r"load\.csv changed"):
        upload(lambda chunk, contents: [(chunk, spoil(contents))])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no device that is always full")
def test_a_full_disk_is_named_without_the_servers_paths(monkeypatch):
    monkeypatch.setattr(Path, "open", lambda path, mode: open("/dev/full", mode))  # noqa: PTH123, SIM115
    with pytest.raises(ValueError, match=r"^The server could not store load\.csv: [\w ]+\.$") as refusal:
        upload(lambda chunk, contents: [(chunk, contents)])
    assert refusal.value.__cause__.errno == errno.ENOSPC
