import pytest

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
