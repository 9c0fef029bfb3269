"""HTTP to a Prometheus server: credentials, time-outs, retries and cancelling."""

import json
import os
import queue
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

import requests

from fleetlens import progress
from fleetlens.io.errors import Unreadable
from fleetlens.io.formats.prometheus import Reply, parse_reply

_PREFIX = "FLEETLENS_PROMETHEUS_"
_PAUSES = (0.5, 2.0)  # seconds before each retry
_PASSING = {429, 500, 502, 503, 504}
_PIECE_BYTES = 1 << 20
_CONNECT_SECONDS = 5
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Overloaded(Unreadable):
    """The server refused a request for its size; a smaller one may pass."""


class _Passing(Unreadable):
    """A failure that may not recur."""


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
        """One request, tried again after a passing failure."""
        for pause in _PAUSES:
            with suppress(_Passing):
                return self._attempt(form)
            _wait(pause)
        return self._attempt(form)

    def metric_types(self) -> dict[str, str]:
        """The type of each metric family on which the targets agree. Many servers and proxies give none."""
        try:
            families = json.loads(b"".join(self._pieces("GET", "metadata", {})))["data"]
            kinds = {family: {entry["type"] for entry in entries} for family, entries in families.items()}
        except ValueError, LookupError, TypeError, AttributeError:
            return {}
        return {family: str(kind.pop()).lower() for family, kind in kinds.items() if len(kind) == 1}

    def _attempt(self, form: dict[str, str]) -> Reply:
        try:
            reply = parse_reply(self._pieces("POST", "query_range", form))
        except Unreadable as error:
            message = self._masked(str(error))
            too_large = "too many samples" in message or "exceeded maximum resolution" in message
            raise (Overloaded if too_large else type(error))(message) from None
        reply.notes = [self._masked(note) for note in reply.notes]
        return reply

    def _masked(self, text: str) -> str:
        """A server or a proxy may echo what it was sent."""
        for secret in self._secrets:
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text

    def _pieces(self, method: str, endpoint: str, form: dict[str, str]) -> Iterator[bytes]:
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

        threading.Thread(target=fetch, name="prometheus", daemon=True).start()
        deadline = time.monotonic() + self._timeout
        try:
            while time.monotonic() < deadline:
                progress.report()
                with suppress(queue.Empty):
                    if isinstance(item := pieces.get(timeout=0.1), Exception):
                        raise item
                    if item is None:
                        return
                    yield item
            raise Unreadable(f"it did not answer within {self._timeout:g} s; try a narrower query")
        finally:
            unwanted.set()

    def _download(self, method: str, endpoint: str, form: dict[str, str]) -> Iterator[bytes]:
        host = urlsplit(self._address).netloc
        try:
            with self._session.request(
                method,
                f"{self._address}/api/v1/{endpoint}",
                data=form,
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
    kind = _Passing if status in _PASSING else Unreadable
    with suppress(ValueError, LookupError, TypeError):
        return kind(f"it answered “{' '.join(str(response.json()['error']).split())}”")
    hint = "; check the address and its path prefix" if status < 405 else ""
    return kind(f"it answered HTTP {status} {response.reason}{hint}")


def _wait(seconds: float) -> None:
    for _ in range(round(seconds / 0.1)):
        progress.report()
        time.sleep(0.1)
