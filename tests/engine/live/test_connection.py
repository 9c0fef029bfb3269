"""Failures that a real server cannot be made to show, from a stand-in on loopback."""

import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fleetlens as fl
from fleetlens import progress
from fleetlens.io.prometheus import client, connection
from fleetlens_app.cli import main

SERIES = [{"metric": {"instance": name}, "values": [[1773478800, "1"], [1773478860, "2"]]} for name in "ab"]
GOOD = {"status": "success", "data": {"resultType": "matrix", "result": SERIES}}


@pytest.fixture
def server(monkeypatch):
    """Answers with each (status, body) of `.script`, then with the last one for ever. None hangs."""
    monkeypatch.setattr(connection, "_PAUSES", (0, 0))
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            stand_in.seen.append(self.headers)
            if not (answer := stand_in.script[min(len(stand_in.seen), len(stand_in.script)) - 1]):
                over.wait()
                return
            self.send_response(answer[0])
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        stand_in.script, stand_in.seen = [(200, GOOD)], []
        stand_in.read = lambda **options: fl.read_prometheus(
            f"http://127.0.0.1:{stand_in.server_port}", "up", last=60, step=60, **options
        )
        threading.Thread(target=stand_in.serve_forever, args=[0.01]).start()
        yield stand_in
        over.set()
        stand_in.shutdown()


def test_credentials_and_headers_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_USER", "ops")
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_PASSWORD", "pässword")
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_HEADERS", "X-Scope-OrgID: team-a\nX-Trace: a:b\n")
    server.read()
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_TOKEN", "t0ken\n")
    server.read()
    basic, bearer = server.seen
    assert (basic["Authorization"], bearer["Authorization"]) == ("Basic b3BzOnDDpHNzd29yZA==", "Bearer t0ken")
    assert (basic["X-Scope-OrgID"], basic["X-Trace"]) == ("team-a", "a:b")


def test_an_echoed_secret_is_masked(server, monkeypatch):
    secret = "hunter" + "2"
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_TOKEN", secret)
    server.script = [(200, GOOD | {"warnings": [f"{secret} expires"]}), (400, {"error": f"bad {secret}"})]
    assert "Prometheus warns: *** expires." in server.read().receipt.notes
    with pytest.raises(ValueError, match=r"bad \*\*\*") as failure:
        server.read()
    assert secret not in "".join(traceback.format_exception(failure.value))


def test_credentials_in_the_address_are_refused_and_not_repeated():
    with pytest.raises(ValueError, match="FLEETLENS_PROMETHEUS_TOKEN") as failure:
        fl.read_prometheus("http://ops:hunter2@127.0.0.1:1", "up")
    assert "hunter2" not in str(failure.value)


def test_a_passing_failure_is_tried_again(server):
    server.script = [(503, "busy"), (429, "busy"), (200, GOOD)]
    assert len(server.read()) == 2


@pytest.mark.parametrize(
    ("status", "message", "n_requests"),
    [
        (503, "HTTP 503", 3),
        (401, "refused the credentials", 1),
        (307, "HTTP 307", 1),
        (200, "not a complete", 1),
    ],
)
def test_a_lasting_failure_ends(server, status, message, n_requests):
    server.script = [(status, "text")]
    with pytest.raises(ValueError, match=message):
        server.read()
    assert len(server.seen) == n_requests


def test_a_silent_server_times_out_or_is_cancelled(server):
    server.script = [None]
    with pytest.raises(ValueError, match="did not answer within"):
        server.read(timeout=0.2)

    def cancel_once_asked(stage, fraction):
        if len(server.seen) > 1:
            raise progress.Cancelled

    with progress.watch(cancel_once_asked), pytest.raises(progress.Cancelled):
        server.read(timeout=3600)


def test_too_many_samples_are_refused_after_the_first_request(server, monkeypatch):
    monkeypatch.setattr(client, "MAX_SAMPLES", 3)
    with pytest.raises(ValueError, match="2 series × 2 steps is over the limit"):
        server.read()


def test_a_server_on_this_machine_is_not_asked_to_compress_unless_the_user_does(server, monkeypatch):
    server.read()
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_HEADERS", "Accept-Encoding: gzip")
    server.read()
    assert [headers["Accept-Encoding"] for headers in server.seen] == ["identity", "gzip"]


def test_a_partial_reply_says_that_data_is_missing(server, capsys):
    assert not server.read().receipt.partial
    server.script = [(200, GOOD | {"isPartial": True})]
    assert "Data is missing" in dict(server.read().receipt.lines())["Warning"]
    address = f"http://127.0.0.1:{server.server_port}"
    assert main(["cluster", "--prometheus", address, "--query", "up", "--last", "60", "--step", "60"]) == 0
    assert "Data is missing" in capsys.readouterr().err
