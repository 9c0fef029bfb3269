import re
from pathlib import Path

import pytest

import fleetlens as fl


@pytest.fixture(scope="session")
def inputs():
    """Small files as users save them. All their values are invented."""
    return Path(__file__).parents[2] / "inputs"


@pytest.fixture
def save(tmp_path):
    """`save("a,b|1,2")` writes a file, with a line for each part between bars, and gives its path."""

    def write(content, name="cpu.csv"):
        path = tmp_path / name
        path.write_bytes(
            content if isinstance(content, bytes) else (content.replace("|", "\n") + "\n").encode()
        )
        return path

    return write


@pytest.fixture
def read(save):
    """Read such a file, in which T0, T1… stand for the minutes from 2026-03-14 09:00."""

    def read_text(text, **options):
        text = re.sub(r"\bT(\d)\b", r"2026-03-14 09:0\1", text)
        return fl.read(save(text), **options)

    return read_text
