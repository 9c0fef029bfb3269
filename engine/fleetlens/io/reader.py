"""From sources to a fleet."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.io.options import ReadOptions, Source
from fleetlens.receipt import Receipt


def read(source: Source | Sequence[Source], **options: Unpack[ReadOptions]) -> Fleet:
    """Read clean CSV or Parquet tables, long or wide, as one fleet."""
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if options.get("inventory") is not None:
        sources.append(options["inventory"])
    frames: dict[str, pd.DataFrame] = {}
    attributes, names, roles, columns = [], [], {}, None
    for item in sources:
        name, table = _load(item)
        names.append(name)
        stem = Path(name).stem
        host = next((c for c in table if c.lower() in ("id", "host", "instance")), None)
        time = next((c for c in table if c.lower() in ("t", "time", "timestamp")), None)
        roles |= {c: role for c, role in ((host, "host"), (time, "time")) if c}
        steps = [c for c in table if re.fullmatch(r"t\d+", c)]
        if time and not pd.api.types.is_numeric_dtype(table[time]):
            table[time] = pd.to_datetime(table[time], utc=True)
        values = [c for c in table.select_dtypes("number") if c not in (host, time, "label")]
        if host and not time:
            table = table.set_index(host)
            if steps:
                frames[stem] = table[steps].set_axis(range(len(steps)), axis=1)
            attributes.append(table.drop(columns=steps))
        elif host:
            table = table.drop_duplicates([c for c in (host, time, "metric") if c in table], keep="last")
            groups = table.groupby("metric") if "metric" in table else [(None, table)]
            for metric, rows in groups:
                frames |= {metric or c: rows.pivot(index=host, columns=time, values=c) for c in values}
            attributes.append(table.groupby(host).last().select_dtypes("str"))
        else:
            table = (table.set_index(time) if time else table)[values]
            columns = options.get("columns") or ("hosts" if time else "metrics")
            frames |= {stem: table.T} if columns == "hosts" else {c: table[c].to_frame(stem).T for c in table}
    if not frames:
        raise ValueError(f"{names[0]} has no values.")
    first = next(iter(frames.values()))
    joined = pd.concat([a.reindex(first.index) for a in attributes], axis=1) if attributes else None
    return Fleet(
        {m: np.ascontiguousarray(f.reindex_like(first), np.float32) for m, f in frames.items()},
        ids=first.index,
        times=first.columns,
        attributes=None if joined is None else joined.loc[:, ~joined.columns.duplicated()],
        receipt=Receipt(sources=tuple(names), roles=roles, columns=columns),
    )


def _load(source: Source) -> tuple[str, pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        return "table", source.rename(columns=str)
    path = Path(source)
    try:
        return path.name, pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path.name} cannot be read.") from error
