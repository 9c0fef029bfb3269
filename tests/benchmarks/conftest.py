import tempfile
from functools import cache
from pathlib import Path

import pytest

from support.console import chromium

_figures = []


@pytest.fixture
def record():
    """`record("job", ours=0.1, peer=2.0)` adds a line to the table that ends the run."""

    def add(job, **figures):
        shown = (
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in figures.items()
        )
        _figures.append(f"{job:<58} {'  '.join(shown)}")

    return add


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for line in _figures:
        terminalreporter.line(line)


@pytest.fixture(scope="session")
def generated():
    """`generated(write, *sizes)` is the path of a file from `support.inputs`, written once."""
    with tempfile.TemporaryDirectory() as folder:
        yield cache(lambda write, *sizes: write(Path(folder, f"{'x'.join(map(str, sizes))}.parquet"), *sizes))


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
