"""Writing PromQL for one server's labels and one user's matchers."""

import json
import math
import re
from string import Template
from typing import NamedTuple

from msgspec import structs

from fleetlens.export.selector import label_name
from fleetlens.io.prometheus.catalogue import Catalogue, Info, Signal, Subject

_MATCHER = r"""\s*(?:\w+|"[^"\\]+")\s*(?:=~|!~|!=|=)\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)\s*"""
_SUBJECT_LABELS: dict[Subject, tuple[str, ...]] = {
    "pod": ("cluster", "namespace", "pod", "node"),
    "application": ("cluster", "namespace", "pod", "node", "instance", "workload", "version"),
    "node": ("cluster", "instance", "node"),
}


def matchers(match: str) -> str:
    """The user's matchers, checked, and ready to have more written after them."""
    if not (text := match.strip().removeprefix("{").removesuffix("}").strip().rstrip(",")):
        return ""
    if not re.fullmatch(rf"{_MATCHER}(,{_MATCHER})*", text):
        raise ValueError(f"""Give a match such as namespace="shop", with its quotes, not {match!r}.""")
    return text + ","


def finished(query: str, match: str, window: float = 0) -> str:
    """A query with its ``match``, as from `matchers`, and its window in seconds."""
    query = query.replace("$window", f"{math.ceil(window)}s")
    query = re.sub(r"\{\$match *\}", lambda _: f"{{{match[:-1]}}}" * bool(match), query)
    return re.sub(r"\$match *", lambda _: match, query)


class Writer(NamedTuple):
    catalogue: Catalogue
    labels: dict[str, list[str]]

    def selector(self, metric: str, more: str = "") -> str:
        """With a place for the matchers."""
        if re.fullmatch(r"[A-Za-z_:][\w:]*", metric, re.ASCII):
            return f"{metric}{{$match {more}}}"
        return f"{{$match __name__={json.dumps(metric)},{more}}}"

    def by(self, subject: Subject, *more: str) -> str:
        names = [name for label in _SUBJECT_LABELS[subject] for name in self.labels[label]]
        return ", ".join(map(label_name, dict.fromkeys([*names, *more]))) or "instance"

    def filled(self, signal: Signal, **parts: str) -> Signal:
        parts = {"by": self.by(signal.of), "needs": signal.needs, **parts}
        return structs.replace(signal, query=Template(signal.query).safe_substitute(parts))

    def info(self, info: Info) -> str:
        series = f"last_over_time({self.selector(info.needs)}[$window])"
        return (
            f"count by ({self.by(info.of, *info.attributes.values())}) ({series})"
            if info.attributes
            else series
        )
