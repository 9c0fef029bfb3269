"""The parts of a fleet as one set of hosts, one grid and a matrix for each metric."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, takewhile

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.io import errors
from fleetlens.io.assembly.cells import Placed, Tally, fill, finish
from fleetlens.io.assembly.counters import hint, is_counter
from fleetlens.io.assembly.grid import Grid, choose_grid
from fleetlens.io.assembly.inventory import endpoints, match_hosts
from fleetlens.io.assembly.rates import Rates, scrape_steps, to_rates
from fleetlens.io.assembly.series import Part
from fleetlens.io.errors import NoValues, Unreadable, quoted
from fleetlens.io.options import ReadOptions, step_seconds
from fleetlens.io.parsing.times import NO_TIME, SECOND
from fleetlens.io.parsing.units import implied_unit, scale_of
from fleetlens.receipt import Receipt
from fleetlens.text.lists import listing, unknown_name
from fleetlens.text.numbers import counted

_KINDS = {"clock": "times", "steps": "step numbers", "categories": "categories"}
# A large grid that is almost empty comes of a wrong step or time column, and is not worth its memory.
_LARGE_GRID = 50_000_000
_MOST_CELLS_A_SAMPLE = 1000


@dataclass
class Assembly:
    """A fleet that still lacks its inventory."""

    values: dict[str, np.ndarray]
    times: pd.Index
    attributes: pd.DataFrame
    units: dict[str, str]
    receipt: Receipt


def assemble(parts: list[Part], options: ReadOptions, notes: list[str]) -> Assembly:
    progress.report("Aligning the series")
    kind = parts[0].axis.kind
    if other := next((part for part in parts if part.axis.kind != kind), None):
        raise Unreadable(f"{parts[0].name} has {_KINDS[kind]} but {other.name} has {_KINDS[other.axis.kind]}")
    attributes, host_places = _hosts(parts)
    _name_metrics(parts, host_places, notes)
    grid = None if kind == "categories" else choose_grid(parts, step_seconds(options), notes)
    categories = pd.Index(
        np.concatenate([part.axis.ticks for part in parts]) if grid is None else [], dtype="str"
    ).unique()

    pieces: dict[str, list[Placed]] = {}
    for part, hosts in zip(parts, host_places, strict=True):
        for metric, samples in part.metrics.items():
            if grid is None:
                ticks = categories.get_indexer(part.axis.ticks)
                slots = ticks[samples.times]
            else:
                ticks = np.where(part.axis.ticks == NO_TIME, grid.origin, part.axis.ticks)
                samples, slots = grid.slots(ticks, samples)
            rows = samples.rows if part is parts[0] else hosts[samples.rows]
            pieces.setdefault(str(metric), []).append(
                Placed(rows, slots, samples.values, ticks, samples.times, samples.taken)
            )
    first, count = _extent(pieces, len(attributes))
    units = _units(parts, pieces)
    times = categories if grid is None else _times(grid, first, count, kind == "clock", notes)

    asked = options.get("counters")
    if unknown := [metric for metric in asked or () if metric not in pieces]:
        raise unknown_name("metric", unknown[0], pieces)
    types = {family: kind for part in parts for family, kind in part.types.items()}
    repeating = {metric for part in parts if part.repeats for metric in part.metrics}
    values, tally, counters, resets, dips = {}, Tally(), [], 0, 0
    for done, (metric, placed) in enumerate(pieces.items()):
        progress.report("Aligning the series", done / len(pieces))
        matrix = fill(placed, (len(attributes), count), tally)
        if grid and (is_counter(hint(metric, types, pieces), matrix) if asked is None else metric in asked):
            rates = _rates(matrix, placed, grid, metric in repeating)
            matrix, resets, dips = rates.values, resets + rates.resets, dips + rates.dips
            units[metric] += "/s" if kind == "clock" else "/step"
            counters.append(metric)
        values[metric] = finish(matrix, tally)
    if tally.gaps == len(attributes) * count * len(values):
        raise NoValues
    if 2 * tally.conflicts > len(attributes) * count * len(values) - tally.gaps:
        notes.append(
            f"Dropped {counted(tally.conflicts, 'value')} for a host and time that had another; the column "
            "that tells them apart may need a role, or a spreadsheet may have cut the seconds off the times."
        )
    if tally.averaged:
        notes.append(
            f"Averaged {counted(tally.averaged, 'sample')} into steps that had one; "
            "set step to keep them apart."
        )
    if dips:
        notes.append(
            f"Counters dipped {counted(dips, 'time')} by too little for a restart, as when replicas switch; "
            "the rate before each was kept."
        )
    if tally.infinite:
        notes.append(f"Left out {counted(tally.infinite, 'infinite value')}.")
    receipt = Receipt(
        zone=options.get("zone") or next((part.axis.zone for part in parts if part.axis.zone), "UTC"),
        gaps=tally.gaps,
        duplicates=tally.duplicates,
        conflicts=tally.conflicts,
        counters=tuple(counters),
        resets=resets,
    )
    return Assembly(
        values, times, attributes, {metric: unit for metric, unit in units.items() if unit}, receipt
    )


def _hosts(parts: list[Part]) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The attributes of all hosts, and the place among them of each part's hosts."""
    attributes = parts[0].attributes
    places = [np.arange(len(attributes))]
    for part in parts[1:]:
        hosts = part.attributes.index
        place = attributes.index.get_indexer(hosts)
        # Another spelling counts only between names that are left over on both sides, one to one.
        new, free = np.flatnonzero(place < 0), np.setdiff1d(np.arange(len(attributes)), place)
        if len(new) and len(free) and {part.stem} != set(hosts):
            pairs = match_hosts(hosts[new], attributes.index[free])
            pairs = pairs[~pairs["host"].duplicated(keep=False) & ~pairs["row"].duplicated(keep=False)]
            ours, theirs = new[pairs["host"]], free[pairs["row"]]
            same = ~_are_rivals(part, ours, theirs, zip(parts, places, strict=False))
            place[ours[same]] = theirs[same]
        ids = attributes.index.append(hosts[place < 0])
        place[place < 0] = np.arange(len(attributes), len(ids))
        attributes, added = attributes.reindex(ids), part.attributes.set_axis(ids[place]).reindex(ids)
        for name in added:
            if name not in attributes:
                attributes[name] = added[name]
            elif attributes[name].isna().any():
                attributes[name] = attributes[name].astype(object).fillna(added[name]).infer_objects()
        places.append(place)
    return attributes, places


def _are_rivals(
    part: Part, rows: np.ndarray, places: np.ndarray, earlier: Iterable[tuple[Part, np.ndarray]]
) -> np.ndarray:
    """Which of a part's ``rows`` would meet, in those ``places``, the same metric from another port or path.

    db0:9100 and db0:9121 are one machine's two exporters, but two sources of one metric at once are not.
    """
    rivals = np.zeros(len(rows), bool)
    for other, other_places in earlier:
        if (part.metrics.keys() & other.metrics.keys()) - {None} and not _follow(part, other):
            theirs = pd.Series(endpoints(other.attributes.index), other_places).reindex(places)
            rivals |= theirs.notna().to_numpy() & (
                theirs.to_numpy() != endpoints(part.attributes.index[rows])
            )
    return rivals


def _name_metrics(parts: list[Part], host_places: Sequence[np.ndarray], notes: list[str]) -> None:
    """Name after its file each metric that has no name, and spell each name one way."""
    unnamed = [(part, hosts) for part, hosts in zip(parts, host_places, strict=True) if None in part.metrics]
    shared = None
    if len(unnamed) > 1 and all(_continues(*one, *other) for one, other in combinations(unnamed, 2)):
        letters = takewhile(
            lambda same: len(set(same)) == 1, zip(*(p.stem for p, _ in unnamed), strict=False)
        )
        shared = "".join(same[0] for same in letters).rstrip("0123456789-_. (")
        shared = shared if len(shared) > 1 else "value"
        files = listing([part.name for part, _ in unnamed])
        notes.append(f"{files} do not overlap, so they were joined as one metric.")
    spellings: dict[str, str] = {}
    for part in parts:
        names = {metric: metric or shared or part.stem for metric in part.metrics}
        names = {metric: spellings.get(name.casefold(), name) for metric, name in names.items()}
        if len(set(names.values())) < len(names):
            raise Unreadable(f"two metrics of {part.name} have the same name")
        spellings |= {name.casefold(): name for name in names.values()}
        part.metrics = {names[metric]: samples for metric, samples in part.metrics.items()}
        part.units = {names[metric]: unit for metric, unit in part.units.items()}


def _continues(one: Part, hosts: np.ndarray, other: Part, other_hosts: np.ndarray) -> bool:
    """Whether two parts have no host in common, or follow one another in time."""
    if len({one.units[None], other.units[None]} - {""}) > 1:
        return False
    return not np.isin(hosts, other_hosts).any() or _follow(one, other)


def _follow(one: Part, other: Part) -> bool:
    """Whether one part ends before the other starts."""
    if one.axis.kind == "categories":
        return False
    spans = [part.axis.ticks[part.axis.ticks != NO_TIME] for part in (one, other)]
    start, end = max(span.min() for span in spans), min(span.max() for span in spans)
    return start > end or (start == end and min(map(len, spans)) > 2)  # exports include both their ends


def _extent(pieces: dict[str, list[Placed]], hosts: int) -> tuple[int, int]:
    """The first slot and the number of slots. The pieces are renumbered to start at 0."""
    placed = [piece for group in pieces.values() for piece in group if len(piece.slots)]
    if not placed:
        raise NoValues
    first = min(int(piece.slots.min()) for piece in placed)
    count = max(int(piece.slots.max()) for piece in placed) - first + 1
    cells, samples = hosts * count * len(pieces), sum(piece.values.size for piece in placed)
    sides = (counted(hosts, "host"), counted(count, "step"), counted(len(pieces), "metric"))
    size = f"{' × '.join(sides)} make {cells:,} cells"
    if cells > errors.MAX_CELLS:
        raise Unreadable(
            f"{size}, past the limit of {errors.MAX_CELLS:,}; set a longer step or take a shorter range"
        )
    if cells > max(_LARGE_GRID, _MOST_CELLS_A_SAMPLE * samples):
        raise Unreadable(f"{size} for only {counted(samples, 'value')}; set a longer step or correct roles")
    for piece in placed:
        piece.slots -= first
    return first, count


def _units(parts: list[Part], pieces: dict[str, list[Placed]]) -> dict[str, str]:
    """Each metric's unit. Where files give it in different multiples, its pieces are scaled to the base."""
    units = {}
    for metric, placed in pieces.items():
        given = [part.units[metric] for part in parts if metric in part.units]
        if len(set(given) - {""}) > 1:
            factors, bases = zip(*map(scale_of, given), strict=True)
            if len(set(bases) - {""}) > 1:
                raise Unreadable(
                    f"{quoted(metric)} comes in different units: {listing(sorted(set(given) - {''}))}"
                )
            for piece, factor in zip(placed, factors, strict=True):
                piece.values = piece.values * factor
            given = list(bases)
        units[metric] = max(given) or implied_unit(metric)
    return units


def _times(grid: Grid, first: int, count: int, clock: bool, notes: list[str]) -> pd.Index:
    start = grid.origin + first * grid.step
    if clock:
        return pd.DatetimeIndex(
            (start + grid.step * np.arange(count)).view("datetime64[us]"), tz="UTC", name="time"
        )
    if start % SECOND or grid.step % SECOND:
        notes.append(
            f"The steps are numbered from 0; in the file they start at {start / SECOND:g} "
            f"and are {grid.step / SECOND:g} apart."
        )
        return pd.RangeIndex(count, name="step")
    return pd.RangeIndex(
        start // SECOND, (start + count * grid.step) // SECOND, grid.step // SECOND, name="step"
    )


def _rates(counts: np.ndarray, pieces: list[Placed], grid: Grid, repeats: bool) -> Rates:
    if not repeats:
        return to_rates(counts, _seconds(pieces, counts.shape, grid))
    if all(piece.taken is not None and np.isfinite(piece.taken).any() for piece in pieces):
        seconds = fill(
            [replace(piece, values=np.asarray(piece.taken)) for piece in pieces], counts.shape, Tally()
        )
        return to_rates(np.where(np.isnan(seconds), np.nan, counts), seconds, repeats=True)
    return to_rates(counts, scrape_steps(counts) * (grid.step / SECOND), repeats=True)


def _seconds(pieces: list[Placed], shape: tuple[int, ...], grid: Grid) -> np.ndarray:
    """When the sample in each cell was really taken, so that jitter adds no noise to a rate."""
    if not any(((piece.ticks - grid.origin) % grid.step).any() for piece in pieces):
        return np.arange(shape[1]) * (grid.step / SECOND)
    listed = (piece.listed() for piece in pieces)
    taken = [replace(piece, values=piece.ticks[piece.times] / SECOND) for piece in listed]
    return fill(taken, (shape[0], shape[1]), Tally())
