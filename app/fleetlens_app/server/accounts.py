"""Who may log in: the users of a password file, or those of an OAuth provider who are on a list."""

import hmac
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol


class Accounts(Protocol):
    def credential(self, user: str) -> str | None:
        """What a user's login rests on now, so that it ends when that changes; None if it may not be."""


class PasswordFile:
    """It is read anew for each question, so an edit counts at once. While it is unsound, nobody gets in."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._read()

    def credential(self, user: str) -> str | None:
        try:
            return self._read().get(user)
        except ValueError:
            return None

    def knows(self, user: str, password: str) -> bool:
        right = self.credential(user)
        return right is not None and hmac.compare_digest(right.encode(), password.encode())

    def _read(self) -> dict[str, str]:
        name = self._path.name
        try:
            users = json.loads(self._path.read_bytes(), parse_int=str, parse_float=str)
        except FileNotFoundError, IsADirectoryError:
            raise ValueError(f"There is no file {name} of user names and passwords.") from None
        except OSError as error:
            raise ValueError(f"Cannot open {name}: {error.strerror}.") from None
        except ValueError as error:
            raise ValueError(f"{name} is not valid JSON: {error}.") from None
        if not isinstance(users, dict):
            raise ValueError(f'{name} must map user names to passwords, as in {{"oncall": "a password"}}.')
        for user, password in users.items():
            if not (isinstance(password, str) and password.strip()):
                raise ValueError(f"{name} gives no password for {user!r}.")
        return {user.strip(): password.strip() for user, password in users.items()}


class AllowList:
    """User names as the provider gives them, and whole domains as ``@example.com``."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = {entry.strip().lower() for entry in entries} - {"", "@"}
        if not self._entries:
            raise ValueError(
                "OAuth would admit anyone whom the provider knows; "
                "name users or @domains with --allow-user or FLEETLENS_ALLOWED_USERS."
            )

    def credential(self, user: str) -> str | None:
        name, at, domain = user.lower().rpartition("@")
        return "" if user.lower() in self._entries or (name and at + domain in self._entries) else None
