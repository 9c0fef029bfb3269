"""Failures that a real server cannot be made to show, from a stand-in on loopback."""

import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

import fleetlens as fl
from fleetlens import progress
from fleetlens.io.prometheus import connection, fetching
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
            stand_in.forms.append(
                dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            )
            stand_in.seen.append(self.headers)
            if not (answer := stand_in.script[min(len(stand_in.seen), len(stand_in.script)) - 1]):
                over.wait()
                return
            self.send_response(answer[0])
            self.send_header("Location", "/elsewhere")
            for header in answer[2:]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer[1] if isinstance(answer[1], bytes) else json.dumps(answer[1]).encode())

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        stand_in.script, stand_in.seen, stand_in.forms = [(200, GOOD)], [], []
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

    before = len(server.seen)

    def cancel_once_asked(stage, fraction):
        if len(server.seen) > before:
            raise progress.Cancelled

    with progress.watch(cancel_once_asked), pytest.raises(progress.Cancelled):
        server.read(timeout=3600)


def test_too_many_samples_are_refused_after_the_first_request(server, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_SAMPLES", 3)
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


@pytest.mark.parametrize(
    "refusal",
    [
        (422, {"error": "query processing would load too many samples into memory"}),
        (422, {"error": "too many points for the given start, end and step"}),
        (422, {"error": "the query exceeded the maximum number of chunks (limit: 2000000 chunks)"}),
        (400, b"the query hit the max number of chunks limit"),
        (503, {"errorType": "timeout", "error": "query timed out in expression evaluation"}),
        (504, b"<html>Gateway Time-out</html>"),
        None,
    ],
)
def test_a_request_that_is_too_large_or_too_slow_is_halved(server, refusal):
    server.script = [refusal, (200, GOOD)]
    assert len(server.read(timeout=0.5)) == 2
    assert [float(form["end"]) - float(form["start"]) for form in server.forms] == [60, 0, 0]


def test_retry_after_is_honoured(server, monkeypatch):
    monkeypatch.setattr(connection, "_wait", (waits := []).append)
    server.script = [(429, b"limit exceeded", ("Retry-After", "7")), (200, GOOD)]
    assert (len(server.read()), waits) == (2, [7])
    server.script = [(429, b"", ("Retry-After", "3600"))]
    with pytest.raises(ValueError, match="left alone for 3,600 s"):
        server.read()


def test_a_plain_text_error_is_shown(server):
    server.script = [(400, b"no org id\n")]
    with pytest.raises(ValueError, match="HTTP 400 Bad Request, “no org id”"):
        server.read()


def test_the_requests_of_all_users_together_are_bounded(server, monkeypatch):
    download, active, peaks = connection.Connection._download, [], []

    def counted(*arguments):
        active.append(1)
        peaks.append(len(active))
        threading.Event().wait(0.05)
        pieces = list(download(*arguments))
        active.pop()
        yield from pieces

    monkeypatch.setattr(connection.Connection, "_download", counted)
    with ThreadPoolExecutor(10) as users:
        list(users.map(lambda _: server.read(counters=[]), range(10)))
    assert max(peaks) <= connection.MOST_IN_FLIGHT
