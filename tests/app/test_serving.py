import http.client

import psutil
import pytest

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
