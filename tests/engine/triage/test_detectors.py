import itertools

import numpy as np
import pytest

from fleetlens.triage.drifts import fit_courses
from fleetlens.triage.jumps import lasting_jumps, sudden_jumps
from fleetlens.triage.patterns import unit_vectors
from fleetlens.triage.scan import grids
from fleetlens.triage.stalls import _measure_runs


def slow_strengths(values, widths):
    d = len(values)
    best, variances = np.zeros(d), np.zeros(d)
    for width in widths:
        jumps = np.zeros(d)
        for frame in range(1, d):
            before, after = values[max(frame - 3 * width, 0) : frame], values[frame : frame + width]
            jumps[frame] = (after.mean() - before.mean()) / np.sqrt(1 / len(before) + 1 / len(after))
        for frame in range(max(width, 3), d):
            first = max(frame - width, 1)
            others = np.append(jumps[1:first], jumps[frame + 3 * width + 1 :])
            past = 3 * np.mean(jumps[:first] ** 2) if first >= max(16, 3 * width) else np.inf
            overall = others.var() + 1e-6 * np.sum(jumps**2)
            mean = others.mean() if overall <= past else 0
            variances[frame] = max(min(overall, past), variances[frame])
            best[frame] = max(best[frame], (jumps[frame] - mean) / variances[frame] ** 0.5, key=abs)
    return best


@pytest.mark.parametrize("lasting", [True, False])
def test_jumps_equal_the_plain_sums(lasting):
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(140, 60)).astype(np.float32)
    frames += rng.normal(0, 4, (140, 1)) * (np.arange(60) >= rng.integers(60, size=(140, 1)))
    expected = []
    for row, values in list(enumerate(frames.astype(float)))[::2]:  # over more than one tile of hosts
        if lasting:
            values = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
        best = slow_strengths(values, [1, 2, 4, 8] if lasting else [1])
        for frame, strength in enumerate(best):
            if abs(strength) >= max(3, np.abs(best[max(frame - 3, 0) : frame + 4]).max()):
                expected.append((row, frame + lasting, strength))
    found = (lasting_jumps if lasting else sudden_jumps)(frames, 1e-6)
    np.testing.assert_allclose(np.column_stack(found.where(found.rows % 2 == 0)), expected, rtol=1e-3)


def test_fitted_courses_equal_plain_least_squares():
    rng = np.random.default_rng(0)
    shapes, courses = unit_vectors(rng.normal(size=(3, 32))), unit_vectors(rng.normal(size=(4, 32)))
    frames = rng.normal(0, 1000, (10, 32))
    for values, strength, course in zip(frames, *fit_courses(frames, shapes, courses), strict=True):

        def fit(*columns, values=values):
            sizes, (left,), *_ = np.linalg.lstsq(np.column_stack([np.ones(32), *columns]), values)
            return left, np.sign(sizes[-1])

        left, sign, best = min((*fit(shape, courses[row]), row) for shape in shapes for row in range(4))
        assert course == best
        assert strength == pytest.approx(sign * np.sqrt(min(map(fit, shapes))[0] / left - 1), rel=1e-4)


def test_runs_equal_a_plain_count():
    rng = np.random.default_rng(0)
    series = rng.integers(2, size=(60, 40)).astype(float)
    series[30:][rng.random((30, 40)) < 0.4] = np.nan
    series.flags.writeable = False
    runs, gap_lengths = np.zeros((60, 6), np.int32), np.zeros(41, np.int64)
    _measure_runs(series, runs, gap_lengths)
    for values, noted in zip(series[:30], runs, strict=False):
        lengths = [len(list(run)) for _, run in itertools.groupby(values)]
        assert noted[3:].tolist() == [sum(lengths[: np.argmax(lengths)]), *sorted(lengths)[:-3:-1]]
    inner = []
    for values, noted in zip(series[30:], runs[30:], strict=True):
        lengths = [missing * len(list(run)) for missing, run in itertools.groupby(np.isnan(values))]
        assert (noted[0], noted[2]) == (lengths[-1], max(lengths[1:-1]))
        inner += filter(None, lengths[1:-1])
    np.testing.assert_array_equal(gap_lengths, np.bincount(inner, minlength=41))


@pytest.mark.parametrize("n_steps", [12, 128, 129, 1440, 100_000])
def test_grids_go_from_the_whole_range_to_single_steps(n_steps):
    all_edges = grids(n_steps)
    assert all_edges[0][0] == 0
    assert all(edges[-1] == n_steps and (np.diff(edges) > 0).all() for edges in all_edges)
    assert (np.diff(all_edges[-1]) == 1).all()
