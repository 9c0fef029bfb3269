import pytest

from support.console import Console, chromium
from support.serving import panel_serve


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def demo_server():
    with panel_serve() as server:
        yield server


@pytest.fixture
def visit(browser):
    """Open a server's page. Afterwards, neither the page nor the server may have gone wrong."""
    visits = []

    def open_tab(server, suffix="", **options):
        visits.append((Console(browser, server.url + suffix, **options), server.log.open()))
        return visits[-1][0].settle()

    yield open_tab
    for console, log in visits:
        console.page.context.close()
        with log:
            assert "Traceback" not in log.read()
        assert console.faults == []


@pytest.fixture
def console(visit, demo_server):
    return visit(demo_server)
