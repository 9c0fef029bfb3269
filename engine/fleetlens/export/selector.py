"""PromQL for a set of hosts."""

import json
import re
from collections.abc import Iterable

_REGEX_SYNTAX = re.compile(r"[\\.+*?()|\[\]{}^$]")
_PLAIN_LABEL = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def promql_selector(hosts: Iterable[str], label: str = "instance") -> str:
    """A selector that matches exactly these hosts. Each name is escaped for RE2, then for a PromQL string."""
    pattern = "|".join(_REGEX_SYNTAX.sub(r"\\\g<0>", host) for host in hosts)
    return f"{{{label if _PLAIN_LABEL.fullmatch(label) else _quoted(label)}=~{_quoted(pattern)}}}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # every escape that this writes is PromQL's too
