"""The logins in force. A signed cookie alone cannot be taken back, so each also has a record here."""

import hashlib
import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path

from fleetlens_app.server.accounts import Accounts

_DAYS_KEPT = 90  # far longer than a cookie lasts


class Tickets:
    """Each record is also a file, so that logins outlive a restart. It gives away no ticket or password.

    A file can be deleted even on a full disk, so a logout holds. One that cannot be written costs a login.
    """

    def __init__(self, accounts: Accounts, folder: Path) -> None:
        self._accounts, self._folder = accounts, folder
        self._proofs: dict[str, str] = {}
        for file in folder.glob("*"):
            with suppress(OSError, ValueError):
                if time.time() - file.stat().st_mtime > _DAYS_KEPT * 86_400:
                    file.unlink()
                else:
                    self._proofs[file.name] = file.read_text("ascii")

    def issue(self, user: str) -> str | None:
        """A new ticket, if the user may log in."""
        ticket = secrets.token_urlsafe()
        if not (proof := self._proof(ticket, user)):
            return None
        self._proofs[_name(ticket)] = proof
        with suppress(OSError):
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._folder / _name(ticket)).write_text(proof, "ascii")
        return ticket

    def admits(self, ticket: str, user: str) -> bool:
        proof = self._proofs.get(_name(ticket))
        return bool(proof) and proof == self._proof(ticket, user)

    def revoke(self, ticket: str) -> None:
        if self._proofs.pop(_name(ticket), None):
            with suppress(OSError):
                (self._folder / _name(ticket)).unlink()

    def _proof(self, ticket: str, user: str) -> str | None:
        if (credential := self._accounts.credential(user)) is None:
            return None
        return hmac.new(ticket.encode(), repr((user, credential)).encode(), "sha256").hexdigest()


def _name(ticket: str) -> str:
    return hashlib.sha256(ticket.encode()).hexdigest()
