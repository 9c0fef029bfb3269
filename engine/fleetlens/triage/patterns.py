"""The courses that many hosts share, such as daily cycles and batch shifts, and what is left without them."""

import numpy as np

from fleetlens.triage.jumps import lasting_jumps

_MOST_PATTERNS = 12
_N_SEEDS = 96
_LEAST_SHARE = 0.03
_PLAIN_STEP = 8.0


def common_patterns(pilot: np.ndarray) -> np.ndarray:
    """Unit vectors, (patterns, d), for the shapes of ``pilot``, (hosts, d). The first is all zeros.

    A shape that is a commoner one plus a single step is left out: it may be a large incident.
    """
    shapes = _unit(pilot)
    patterns = np.zeros((1, pilot.shape[1]), np.float32)
    cells = _closest(shapes, shapes[_seeds(shapes)])
    for _ in range(2):
        sums = (cells == np.unique(cells)[:, None]).astype(np.float32) @ shapes
        cells = _closest(shapes, _unit(sums))
    sizes = np.bincount(cells)
    for cell in np.argsort(-sizes, kind="stable"):
        if sizes[cell] >= max(3, _LEAST_SHARE * len(pilot)):
            members = np.sort(shapes[cells == cell][:200], axis=0)
            pattern = _unit(members[len(members) // 4 : -(len(members) // 4) or -1].mean(axis=0)[None])
            if not _is_one_step(without_patterns(pattern, patterns)):
                patterns = np.vstack([patterns, pattern])
    return patterns


def without_patterns(frames: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Each host's frames less its own mean and its own multiple of the pattern that fits it best."""
    residuals = frames - frames.mean(axis=1, keepdims=True)
    gains = residuals @ patterns.T
    residuals -= patterns[gains.argmax(axis=1)] * gains.max(axis=1, keepdims=True)
    return residuals


def _unit(frames: np.ndarray) -> np.ndarray:
    centred = frames - frames.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-20))


def _closest(shapes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (shapes @ centres.T).argmax(axis=1)


def _seeds(shapes: np.ndarray) -> np.ndarray:
    """Hosts chosen one by one, each to explain the most variance that the earlier ones leave."""
    candidates = np.random.default_rng(0).permutation(len(shapes))[:_N_SEEDS]
    fits = np.maximum(shapes[candidates] @ shapes.T, 0) ** 2
    explained = np.zeros(len(shapes), np.float32)
    seeds = []
    for _ in range(min(_MOST_PATTERNS, 1 + len(shapes) // 6)):
        seeds.append(np.maximum(fits, explained).sum(axis=1).argmax())
        explained = np.maximum(explained, fits[seeds[-1]])
    return candidates[seeds]


def _is_one_step(residual: np.ndarray) -> bool:
    strengths = np.sort(np.abs(np.append(lasting_jumps(residual, 1e-4).strengths, [0, 0])))
    return bool(strengths[-1] >= max(_PLAIN_STEP, 2 * strengths[-2]))
