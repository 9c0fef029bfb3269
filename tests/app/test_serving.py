import asyncio
import http.client
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import psutil
import pytest
from bokeh.document import Document
from bokeh.protocol import Protocol
from bokeh.server.connection import ServerConnection
from bokeh.server.protocol_handler import ProtocolHandler
from bokeh.server.session import ServerSession
from tornado.ioloop import IOLoop

from fleetlens_app.internals import OpenTabsOnly
from support.serving import fleetlens_serve, panel_serve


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
        (ProtocolHandler, True, "ERROR"),
    ],
)
def test_a_message_that_outlives_its_tab_is_dropped_where_bokeh_would_fail(handler, closed, reply):
    socket = AsyncMock()

    async def deliver():
        connection = ServerConnection(
            Protocol(), socket, None, ServerSession("tab", Document(), IOLoop.current())
        )
        if closed:
            connection.detach_session()
        answer = await handler().handle(Protocol().create("PULL-DOC-REQ"), connection)
        return socket.send_message.call_args[0][0] if socket.send_message.called else answer

    with ThreadPoolExecutor() as thread:  # Playwright may be running a loop on this one
        answer = thread.submit(asyncio.run, deliver()).result()
    assert (answer and answer.msgtype) == reply
