"""Replies to Prometheus range queries, parsed piece by piece.

A sample parsed by `json` takes about 200 bytes. Here each series' samples go straight into arrays as they
arrive, and only what is left of the reply, its labels and messages, is parsed as JSON.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens import progress
from fleetlens.io.assembly.series import Measure, Part, Samples, identify
from fleetlens.io.errors import Unreadable
from fleetlens.io.parsing.labels import label_table
from fleetlens.io.parsing.times import SECOND, Axis
from fleetlens.text.numbers import counted

# This cannot occur within a JSON string, where the quotes would be escaped.
_START = re.compile(rb'"values"\s*:\s*(?=\[\s*\[)')
_LONGEST_START = 256
_NOT_A_REPLY = "it is not a complete reply to a Prometheus range query"


@dataclass
class Reply:
    """Series, each with its labels and a (samples, 2) array of epoch seconds and values.

    A range query gives the time of a step. A third column, if there is one, gives that of its sample.
    """

    series: list[tuple[dict[str, str], np.ndarray]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)  # by metric family
    partial: bool = False  # some of the server's storage did not answer


def parse_reply(pieces: Iterable[bytes]) -> Reply:
    """Parse one reply, given as UTF-8 cut anywhere. The server's error is raised as an `Unreadable`."""
    outline, pending = bytearray(), b""
    arrays: list[np.ndarray] = []
    try:
        for piece in pieces:
            progress.report()
            pending += piece
            done = 0
            texts: list[bytes] = []
            while (start := _START.search(pending, done)) and (end := _end_of_samples(pending, start.end())):
                outline += pending[done : start.end()] + b"%d" % (len(arrays) + len(texts))
                texts.append(pending[start.end() : end])
                done = end
            arrays += _samples(texts)
            rest = start.start() if start else max(done, len(pending) - _LONGEST_START)
            outline += pending[done:rest]
            pending = pending[rest:]
        return _reply(json.loads(outline + pending), arrays)
    except Unreadable:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(_NOT_A_REPLY) from error


def _end_of_samples(text: bytes, start: int) -> int | None:
    """Samples hold only numbers, so they end before the next key or closing brace, once that has come."""
    if (brace := text.find(b"}", start)) < 0:
        return None
    colon = text.find(b":", start, brace)
    return text.rindex(b"]", start, brace if colon < 0 else colon) + 1


def _samples(texts: list[bytes]) -> list[np.ndarray]:
    """Several series at once, since a call to Arrow costs as much as hundreds of samples."""
    bare = (text.translate(None, b'[]" \t\r\n') for text in texts)
    cells = pc.split_pattern(
        pa.array([t.replace(b"null", b"NaN") if b"u" in t else t for t in bare], pa.binary()), ","
    )
    numbers = cells.values.cast(pa.float64()).to_numpy()
    return [numbers[start:stop].reshape(-1, 2) for start, stop in pairwise(cells.offsets.to_pylist())]


def _reply(document: dict[str, Any], arrays: list[np.ndarray]) -> Reply:
    if document.get("status") == "error":
        raise Unreadable(f"Prometheus answered “{document['error']}”")
    data = document["data"]
    if (kind := data.get("resultType")) in ("vector", "scalar", "string"):
        raise Unreadable(f"it answers an instant query with a {kind}; use a range query")
    reply = Reply(partial=bool(document.get("isPartial")))
    for key, verb in (("warnings", "warns"), ("infos", "remarks")):
        reply.notes += [f"Prometheus {verb}: {str(text).rstrip('.')}." for text in document.get(key) or ()]
    if histograms := sum("histograms" in series for series in data["result"]):
        reply.notes.append(f"Left out the native histograms of {counted(histograms, 'series', 'series')}.")
    for series in data["result"]:
        if series.get("values", []) != []:
            reply.series.append((dict(series.get("metric") or {}), arrays[series["values"]]))
    return reply


def part_of(
    replies: Sequence[Reply], name: str, stem: str, notes: list[str], roles: Mapping[str, str]
) -> Part:
    """The replies to one query, which may have been split by time or by series, as part of a fleet."""
    pieces: dict[frozenset[tuple[str, str]], list[np.ndarray]] = {}
    sets = {}
    for reply in replies:
        notes += reply.notes
        for labels, samples in reply.series:
            key = frozenset((label, str(value)) for label, value in labels.items())
            pieces.setdefault(key, []).append(samples)
            sets[key] = labels
    if not pieces:
        causes = ["the server’s answer is partial"] if any(reply.partial for reply in replies) else notes
        raise Unreadable(
            "no series matched the query" + "".join(f" ({note.rstrip('.')})" for note in causes[:1])
        )
    # Of two samples for one cell the later is kept, so a series comes after the stale one that it replaces.
    arrays = sorted(
        ((row, samples) for row, group in enumerate(pieces.values()) for samples in group),
        key=lambda piece: piece[1][0, 0],
    )
    rows = np.repeat(np.array([row for row, _ in arrays], np.int32), [len(samples) for _, samples in arrays])
    times, seconds = pd.factorize(np.concatenate([samples[:, 0] for _, samples in arrays]))
    if times.min() < 0 or np.abs(seconds).max() > 1e11:
        raise Unreadable(_NOT_A_REPLY)
    values = np.concatenate([samples[:, 1] for _, samples in arrays])
    taken = None
    if any(samples.shape[1] > 2 for _, samples in arrays):
        taken = np.concatenate([s[:, 2] if s.shape[1] > 2 else np.full(len(s), np.nan) for _, s in arrays])
    measure = Measure(
        None, Samples(rows, times.astype(np.int32), values, taken), np.full(len(pieces), "", object)
    )
    axis = Axis("clock", np.rint(seconds * SECOND).astype(np.int64))
    part = identify(name, stem, axis, label_table(list(sets.values()), roles), [measure], notes)
    part.types = {family: kind for reply in replies for family, kind in reply.types.items()}
    part.repeats = True
    return part
