import http.client
import subprocess

import psutil
import pytest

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


@pytest.mark.parametrize("command", [["panel", "serve", "app"], ["fleetlens", "serve"]])
def test_refuses_to_listen_beyond_loopback_without_a_login(command):
    arguments = [SCRIPTS / command[0], *command[1:], "--address", "0.0.0.0", "--port", str(free_port())]
    result = subprocess.run(arguments, cwd=REPOSITORY, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith("needs a login; add --basic-auth, or set up OAuth.")
