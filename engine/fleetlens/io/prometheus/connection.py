"""HTTP to a Prometheus server: credentials, time-outs, retries and cancelling."""

import json
import os
import queue
import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from textwrap import shorten
from typing import Any, Self
from urllib.parse import urlsplit

import requests

from fleetlens import progress
from fleetlens.io.errors import Unreadable
from fleetlens.io.formats.prometheus import Reply, parse_reply

_PREFIX = "FLEETLENS_PROMETHEUS_"
_PAUSES = (0.5, 2.0)  # seconds before each retry
_PASSING = {429, 500, 502, 503, 504}
MOST_IN_FLIGHT = 4  # requests, of all users together
_in_flight = threading.BoundedSemaphore(MOST_IN_FLIGHT)
_LONGEST_PAUSE = 60  # seconds that a server may ask us to wait
# As Prometheus, VictoriaMetrics, Mimir, Cortex and Thanos say it, and their proxies.
_TOO_LARGE = re.compile(
    r"too many (samples|points|chunks)|exceed.*(maximum|limit)|limit.*exceeded|max number of"
    r"|cannot select more than|not enough memory|message larger than"
    r"|timed out|timeout|deadline exceeded|HTTP (413|504)",
    re.IGNORECASE,
)
_PIECE_BYTES = 1 << 20
_CONNECT_SECONDS = 5
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Overloaded(Unreadable):
    """The server refused a request for its size; a smaller one may pass."""


class _Passing(Unreadable):
    """A failure that may not recur."""

    pause = 0.0  # seconds that the server asked for


class Connection:
    """Credentials come from ``FLEETLENS_PROMETHEUS_`` variables, and are kept out of every message.

    ``TOKEN`` is a bearer token, ``USER`` and ``PASSWORD`` are for basic authentication, and ``HEADERS`` holds
    a ``Name: value`` on each line.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self._address = check_url(url)
        self._timeout = timeout
        self._headers = _headers()
        secrets = {word for value in self._headers.values() for word in (value, value.split()[-1])}
        self._secrets = sorted(
            filter(None, secrets | {os.getenv(_PREFIX + "PASSWORD")}), key=len, reverse=True
        )
        self._session = requests.Session()
        if urlsplit(url).hostname in _THIS_MACHINE:  # Prometheus takes far longer to gzip than to answer.
            self._session.headers["Accept-Encoding"] = "identity"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._session.close()

    def range_query(self, form: dict[str, str]) -> Reply:
        reply = self._request("POST", "query_range", form, parse_reply)
        reply.notes = [self._masked(note) for note in reply.notes]
        return reply

    def names(self, endpoint: str, form: dict[str, str]) -> list[str]:
        """The answer of an endpoint that lists labels or their values."""
        return self._request(
            "GET", endpoint, form, lambda pieces: [str(name) for name in _data(pieces) or ()]
        )

    def metric_types(self) -> dict[str, str]:
        """The type of each metric family on which the targets agree. Many servers and proxies give none."""
        try:
            with closing(self._pieces("GET", "metadata", {})) as pieces:
                kinds = {
                    family: {entry["type"] for entry in entries} for family, entries in _data(pieces).items()
                }
        except ValueError, LookupError, TypeError, AttributeError:
            return {}
        return {family: str(kind.pop()).lower() for family, kind in kinds.items() if len(kind) == 1}

    def _request[Answer](
        self, method: str, endpoint: str, form: dict[str, str], parse: Callable[[Iterator[bytes]], Answer]
    ) -> Answer:
        """One request, tried again after a passing failure."""
        pauses = iter(_PAUSES)
        while True:
            try:
                with closing(self._pieces(method, endpoint, form)) as pieces:
                    return parse(pieces)
            except Unreadable as error:
                message, asked = self._masked(str(error)), getattr(error, "pause", 0)
                if isinstance(error, Overloaded) or (_TOO_LARGE.search(message) and not asked):
                    raise Overloaded(message) from None
                if not isinstance(error, _Passing) or (pause := next(pauses, None)) is None:
                    raise Unreadable(message) from None
                if asked > _LONGEST_PAUSE:
                    raise Unreadable(f"it asks to be left alone for {asked:,.0f} s") from None
            _wait(max(pause, asked))

    def _masked(self, text: str) -> str:
        """A server or a proxy may echo what it was sent."""
        for secret in self._secrets:
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text

    def _pieces(self, method: str, endpoint: str, form: dict[str, str]) -> Generator[bytes]:
        """The reply's body. Another thread fetches it, so that a silent server can be cancelled."""
        pieces: queue.Queue[bytes | Exception | None] = queue.Queue(maxsize=8)
        unwanted = threading.Event()

        def offer(item: bytes | Exception | None) -> bool:
            while not unwanted.is_set():
                with suppress(queue.Full):
                    pieces.put(item, timeout=0.1)
                    return True
            return False

        def fetch() -> None:
            try:
                all(map(offer, self._download(method, endpoint, form)))
                offer(None)
            except Exception as error:
                offer(error)

        while not _in_flight.acquire(timeout=0.1):
            progress.report()
        deadline = time.monotonic() + self._timeout
        try:
            threading.Thread(target=fetch, name="prometheus", daemon=True).start()
            while time.monotonic() < deadline:
                progress.report()
                with suppress(queue.Empty):
                    if isinstance(item := pieces.get(timeout=0.1), Exception):
                        raise item
                    if item is None:
                        return
                    yield item
            raise Overloaded(f"it did not answer within {self._timeout:g} s; try a narrower query")
        finally:
            unwanted.set()
            _in_flight.release()

    def _download(self, method: str, endpoint: str, form: dict[str, str]) -> Iterator[bytes]:
        host = urlsplit(self._address).netloc
        try:
            with self._session.request(
                method,
                f"{self._address}/api/v1/{endpoint}",
                data=form if method == "POST" else None,
                params=form if method == "GET" else None,
                headers=self._headers,
                auth=lambda request: request,  # or ~/.netrc would replace the credentials
                timeout=(_CONNECT_SECONDS, self._timeout + 1),
                allow_redirects=False,  # the headers must not reach another server
                stream=True,
            ) as response:
                if response.status_code != 200:
                    raise _refusal(response)
                yield from response.iter_content(_PIECE_BYTES)
        except requests.exceptions.SSLError:
            raise Unreadable(f"TLS to {host} failed; name your authority in REQUESTS_CA_BUNDLE") from None
        except requests.RequestException:
            raise _Passing(f"the connection to {host} failed") from None


def check_url(url: str) -> str:
    """The server's address, with no trailing slash."""
    parts = urlsplit(url)
    if "@" in url or parts.query:
        raise ValueError(
            f"Keep credentials out of the Prometheus address; set {_PREFIX}TOKEN, or _USER and _PASSWORD."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("Give the Prometheus address as http://host:port, with any path prefix.")
    return url.rstrip("/").removesuffix("/api/v1")


def _headers() -> dict[str, str]:
    headers = {}
    for line in filter(str.strip, os.getenv(_PREFIX + "HEADERS", "").splitlines()):
        name, _, value = map(str.strip, line.partition(":"))
        headers[name] = value
    if token := os.getenv(_PREFIX + "TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    elif user := os.getenv(_PREFIX + "USER"):
        pair = f"{user}:{os.getenv(_PREFIX + 'PASSWORD', '')}"
        headers["Authorization"] = "Basic " + b64encode(pair.encode()).decode()
    if not all(
        text and text.isascii() and text.isprintable() for header in headers.items() for text in header
    ):
        raise ValueError(
            f"{_PREFIX}HEADERS needs a 'Name: value' on each line; it and the token must be ASCII."
        )
    return headers


def _refusal(response: requests.Response) -> Unreadable:
    status = response.status_code
    if status in (401, 403):
        return Unreadable(
            f"it refused the credentials (HTTP {status}); check {_PREFIX}TOKEN, or _USER and _PASSWORD"
        )
    body = next(response.iter_content(_PIECE_BYTES), b"").decode(errors="replace")
    said = ""
    with suppress(ValueError, LookupError, TypeError):
        said = f"“{' '.join(str(json.loads(body)['error']).split())}”"
    if not said:
        plain = "" if body.lstrip().startswith("<") else " ".join(body.split())
        hint = "; check the address and its path prefix" if status < 400 or status == 404 else ""
        said = f"HTTP {status} {response.reason}" + f", “{shorten(plain, 400)}”" * bool(plain) + hint
    if status not in _PASSING:
        return Unreadable(f"it answered {said}")
    error = _Passing(f"it answered {said}")
    with suppress(ValueError, TypeError):
        after = response.headers.get("Retry-After", "")
        error.pause = (
            int(after)
            if after.isdecimal()
            else (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds()
        )
    return error


def _data(pieces: Iterator[bytes]) -> Any:
    body = b"".join(pieces)
    try:
        return json.loads(body)["data"]
    except ValueError, LookupError, TypeError:
        raise Unreadable("that is no reply of Prometheus’s; check the address and its path prefix") from None


def _wait(seconds: float) -> None:
    for _ in range(round(seconds / 0.1)):
        progress.report()
        time.sleep(0.1)
