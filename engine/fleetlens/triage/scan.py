"""One pass over a metric for every host's jumps: coarsely over the whole range, and finely near its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.jumps import Events, lasting_jumps, sudden_jumps
from fleetlens.triage.patterns import common_patterns, without_patterns
from fleetlens.yading.frames import CHUNK_VALUES, Reduction, even_edges, reduce_series

FEWEST_STEPS = 12
_N_FRAMES = 128
_ZOOM = 16
PILOT_SIZE = 768
CHUNK_HOSTS = 2048


class Scan(NamedTuple):
    """Events on one grid: frame i holds the steps from ``edges[i]`` up to ``edges[i + 1]``."""

    edges: np.ndarray
    events: Events
    lasting: bool = True


def grids(n_steps: int) -> list[np.ndarray]:
    """Frame edges for the whole range, then for ever shorter stretches at its end, down to single steps."""
    count = min(n_steps, _N_FRAMES)
    spans = [n_steps]
    while spans[-1] > count:
        spans.append(max(spans[-1] // _ZOOM, count))
    return [n_steps - span + even_edges(span, count) for span in spans]


def frames_of(values: np.ndarray, edges: np.ndarray, offset: float = 0.0, scale: float = 1.0) -> np.ndarray:
    """Frame means, (hosts, frames) float32, with gaps bridged."""
    reduction = Reduction(edges, np.full(len(edges) - 1, offset), scale, False, True)
    return reduce_series(values, reduction)[0]


def units_of(values: np.ndarray) -> tuple[float, float]:
    """An offset and a scale (the usual change in one step) in which float32 holds these series well."""
    some = values[:: -(-len(values) // 32)].astype(np.float64)
    some[~np.isfinite(some)] = np.nan
    known, changes = some[~np.isnan(some)], np.abs(np.diff(some))
    changes = changes[changes > 0]
    return float(np.median(known)) if len(known) else 0.0, float(np.median(changes)) if len(changes) else 1.0


def concatenated[Arrays: NamedTuple](parts: Sequence[Arrays]) -> Arrays:
    """One named tuple of arrays from those of consecutive chunks."""
    return parts[0]._make(map(np.concatenate, zip(*parts, strict=True)))


def scan_jumps(values: np.ndarray) -> list[Scan]:
    """The lasting and the sudden jumps of (hosts, steps) on each of its `grids`, beyond common patterns."""
    pilot = values[evenly(np.arange(len(values)), PILOT_SIZE)]
    units = units_of(pilot)
    all_edges = grids(values.shape[1])
    framed = [frames_of(pilot, edges, *units) for edges in all_edges]
    patterns = [common_patterns(frames, framed[0]) for frames in framed]

    def scan_chunk(rows: slice) -> list[Events]:
        found = []
        for edges, usual in zip(all_edges, patterns, strict=True):
            residuals = without_patterns(frames_of(values[rows], edges, *units), usual.shapes)
            residuals.hold_at_edges(usual)
            # A host that never moves would make any flicker infinitely strong.
            least_noise = 0.03 / np.sqrt(edges[1] - edges[0])
            for jumps in (lasting_jumps, sudden_jumps):
                found.append(residuals.unscheduled(jumps(residuals.frames, least_noise), usual))
        return [events._replace(rows=events.rows + rows.start) for events in found]

    size = int(np.clip(CHUNK_VALUES // values.shape[1], 1, CHUNK_HOSTS))
    chunks = map_chunks(scan_chunk, len(values), size, "Looking for changes")
    return [
        Scan(all_edges[index // 2], concatenated(parts), index % 2 == 0)
        for index, parts in enumerate(zip(*chunks, strict=True))
    ]
