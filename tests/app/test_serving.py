import asyncio
import http.client
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from bokeh.document import Document
from bokeh.protocol import Protocol
from bokeh.server.connection import ServerConnection
from bokeh.server.session import ServerSession
from bokeh.server.views import ws
from tornado.ioloop import IOLoop

from fleetlens_app.server import OpenTabsOnly
from support.serving import REPOSITORY, SCRIPTS, fleetlens_serve, free_port, panel_serve


@pytest.fixture(scope="module", params=[panel_serve, fleetlens_serve])
def server(request):
    with request.param("--demo", "errors") as running:
        yield running


def status(server, host):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    connection.request("GET", "/" + server.url.split("/", 3)[3], headers={"Host": f"{host}:{server.port}"})
    return connection.getresponse().status


def test_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_refuses_a_foreign_host_header(server):
    assert status(server, "localhost") == status(server, "127.0.0.1") == 200
    assert status(server, "rebound.example") == 403


@pytest.mark.parametrize(
    ("handler", "closed", "reply"),
    [
        (OpenTabsOnly, False, "PULL-DOC-REPLY"),
        (OpenTabsOnly, True, None),
        (ws.ProtocolHandler, True, "ERROR"),
    ],
)
def test_a_message_that_outlives_its_tab_is_dropped_where_bokeh_would_fail(handler, closed, reply):
    async def deliver():
        connection = ServerConnection(
            Protocol(), None, None, ServerSession("tab", Document(), IOLoop.current())
        )
        if closed:
            connection.detach_session()
        return await handler().handle(Protocol().create("PULL-DOC-REQ"), connection)

    with ThreadPoolExecutor() as thread:  # Playwright may be running a loop on this one
        answer = thread.submit(asyncio.run, deliver()).result()
    assert (answer and answer.msgtype) == reply


@pytest.mark.parametrize(
    "command", [["panel", "serve", "app", "--cookie-secret", "s"], ["fleetlens", "serve"]]
)
@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--address", "0.0.0.0"], "needs a login; add --basic-auth, or set up OAuth."),
        (["--basic-auth", "mistyped.json"], "no file mistyped.json of user names and passwords."),
    ],
)
def test_refuses_to_start_without_a_sound_login(command, flags, refusal):
    arguments = [SCRIPTS / command[0], *command[1:], *flags, "--port", str(free_port())]
    result = subprocess.run(arguments, cwd=REPOSITORY, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith(refusal)
