"""Each kernel beside a slow, obvious version."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fleetlens.series import frames, pooling, ramps, stalls
from fleetlens.series.locating import best_hinge, best_split, shared_course
from fleetlens.series.sawtooth import find_sawtooths
from fleetlens.triage.tracks import float_rows


def fixed(values):
    return float_rows(np.atleast_2d(values), slice(None))


@pytest.fixture(params=range(3))
def gappy(request):
    rng = np.random.default_rng(request.param)
    values = rng.normal(10, 2, (30, 200))
    values[10:][rng.random((20, 200)) < 0.1] = np.nan
    return fixed(values)


def test_frame_means(gappy):
    bounds = frames.frame_bounds(5, 200)
    plain = [pd.DataFrame(gappy[:, start:stop]).mean(axis=1) for start, stop in itertools.pairwise(bounds)]
    np.testing.assert_allclose(frames.frame_means(gappy, bounds), np.transpose(plain), rtol=1e-5)


def test_frame_jitter(gappy):
    moves = np.abs(np.diff(gappy))
    lesser = np.minimum(moves[:, :-2], moves[:, 2:])[:, -190:]
    plain = pd.DataFrame(lesser.reshape(-1, 10)).mean(axis=1).to_numpy().reshape(30, 19)
    np.testing.assert_allclose(frames.frame_jitter(gappy, 10), plain, rtol=1e-5)


def test_split_moves_and_the_strongest_jumps(gappy):
    means = frames.frame_means(gappy, frames.frame_bounds(0, 200))
    means[17, 40:] += 50
    moves, trends, spreads = frames.split_moves(means)
    np.testing.assert_allclose(moves, np.nan_to_num(np.diff(means)))
    windows = np.lib.stride_tricks.sliding_window_view(moves, 5, axis=1)
    np.testing.assert_allclose(trends[:, 2:-2], np.median(windows, axis=2))
    assert np.median(spreads / (moves - trends).std(axis=1)) == pytest.approx(1, abs=0.1)
    assert spreads[17] < 2 * np.median(spreads)
    scores, rows = np.zeros((2, 63, 1), np.float32), np.zeros((2, 63, 1), np.intp)
    frames.keep_strongest(moves, trends, spreads, scores, rows)
    plain = (np.abs(moves - trends) / spreads[:, None]).max(axis=0)
    np.testing.assert_allclose(scores[0, :, 0], plain * (plain > 3), rtol=1e-5)
    assert rows[:, 39, 0].tolist() == [17, 17]


@pytest.mark.parametrize("centre", [True, False])
def test_pooled_courses(gappy, centre):
    rows, bounds = np.r_[0:30, 29:24:-1, 3], np.array([0, 30, 35, 36])
    for course, part in zip(
        pooling.pooled_courses(gappy, rows, bounds, centre), np.split(rows, bounds[1:-1]), strict=True
    ):
        series = gappy[part] - centre * np.nanmean(gappy[part], axis=1, keepdims=True)
        columns = [np.sort(column[~np.isnan(column)][:16]) for column in series.T]
        plain = np.array(
            [
                column[(len(column) + 1) // 4 :][: len(column) - (len(column) + 1) // 4 * 2].mean()
                for column in columns
            ]
        )
        assert np.ptp(course - plain) < 1e-4
        assert course.mean() == pytest.approx(10, abs=0.5)


def test_offsets_and_scatters(gappy):
    courses, pools = np.array([[9], [4]], np.float32).repeat(200, axis=1), np.arange(30) % 2
    offsets, kept, levels = pooling.offsets_from(gappy, courses, pools, np.full(30, 20), np.full(30, 101))
    probes = gappy[:10, 20:101:10] - courses[pools[:10], :1]
    np.testing.assert_allclose(offsets[:10], np.median(probes, axis=1), rtol=1e-5)
    np.testing.assert_allclose(kept[1:10:2], np.sort(probes)[1::2, 1], rtol=1e-5)
    np.testing.assert_array_equal(levels, courses[pools, 0])
    values = gappy[12].astype(float)
    middle, known = np.nanmedian(values[:50]), np.isfinite(values[:50]).sum()
    plain = [middle, 1.5 * np.nanmedian(np.abs(values[:50] - middle)), known]
    np.testing.assert_allclose(pooling.scatters(values, np.arange(50), np.array([0, 50]))[:, 0], plain)


@pytest.mark.parametrize("missing", [True, False])
def test_stalls_and_lifetimes(missing):
    rng = np.random.default_rng(0)
    values = rng.integers(2, size=(60, 40)).astype(float)
    values[rng.random(values.shape) < 0.4 * missing] = np.nan
    found, lives = (
        stalls.longest_stalls(fixed(values), np.full(60, 40), missing),
        stalls.lifetimes(fixed(values)),
    )
    for series, noted, life in zip(values, found.T, lives.T, strict=True):
        runs = [
            (key, len(list(run))) for key, run in itertools.groupby(np.isnan(series) if missing else series)
        ]
        lengths = [length * (not missing or (key and place > 0)) for place, (key, length) in enumerate(runs)]
        start = sum(length for _, length in runs[: np.argmax(lengths)])
        assert noted.tolist() == [start, start + max(lengths), sorted(lengths)[-2]]
        assert life.tolist() == (np.flatnonzero(~np.isnan(series))[[0, -1]] + np.arange(2)).tolist()


def test_irregularities():
    values = np.random.default_rng(0).normal(size=(4, 300)).clip(-2, 2) + np.linspace(0, 1, 300)
    values[1, 200], values[2, 200:203], values[3, 200:] = np.nan, 0.5, values[3, 200:] - 20
    expected = [[False, True, False, False], [False, False, True, False], [False, True, False, True]]
    assert stalls.irregularities(fixed(values)).tolist() == expected


def test_teeth_are_steady_growth_between_drops():
    ages, noise = np.arange(600) % 100, np.random.default_rng(0).normal(size=600)
    leak, warm_up, job = 50 + 0.4 * ages, 90 - 40 * np.exp(-ages / 4), 50 + 40 * (ages > 60)
    heights, errors, _, onsets, spacings = find_sawtooths(fixed(np.array([leak, warm_up, job]) + noise))
    assert heights.tolist() == [pytest.approx(38, abs=3), 0, 0]
    assert (errors[0] < 2, onsets[0], spacings[0]) == (True, 0, pytest.approx(100, abs=1))


def courses_of(series, model, amplitude, floor):
    fine = frames.frame_means(fixed(series), frames.frame_bounds(0, series.shape[1]))
    coarse = ramps.coarsen(fine, *frames.split_moves(fine), model.basis)
    return ramps.Courses(*coarse, np.full(len(series), amplitude), np.full(len(series), floor))


def test_ramps_equal_plain_generalised_least_squares():
    times, model = np.linspace(0, 1, 640), ramps.ramp_model(1.0)
    series = 50 + 5 * np.sin(2 * np.pi * times + 1) + 30 * np.maximum(times - np.array([[0], [7 / 16]]), 0)
    courses = courses_of(series, model, 20.0, 1.0)
    np.testing.assert_allclose(courses.frames, series.reshape(2, 16, -1).mean(axis=2), rtol=1e-5)
    np.testing.assert_allclose(courses.moves, np.diff(courses.frames) @ model.basis.T, atol=0.1)
    sizes, errors, _, starts = ramps.fit_ramps(courses, ramps.NO_ROLES, np.full(2, -1), model)
    assert starts.tolist() == [0, 7 / 16]
    deviations = np.sqrt(1 + 400 * model.cycles)
    for moves, ramp, size, error in zip(courses.moves, model.ramps[[0, 3]], sizes, errors, strict=True):
        plain = np.linalg.lstsq((ramp / deviations)[:, None], moves / deviations)[0][0]
        assert (size, error) == pytest.approx((plain, 1 / np.linalg.norm(ramp / deviations)))
    np.testing.assert_allclose(sizes, [30, 30 * 9 / 16], rtol=0.1)


def test_neither_an_edge_nor_a_cycle_is_a_ramp():
    rng, times, model = np.random.default_rng(0), np.linspace(0, 1, 640), ramps.ramp_model(1.0)
    series = 50 + 15 * np.sin(2 * np.pi * (times + rng.random((200, 1)))) + rng.normal(size=(200, 640))
    courses = courses_of(series + 30 * (times > rng.uniform(0.2, 0.8, (200, 1))), model, 10.0, 0.3)
    sizes, errors, _, _ = ramps.fit_ramps(courses, ramps.NO_ROLES, np.full(200, -1), model)
    assert np.abs(sizes / errors).max() < 5


@pytest.mark.parametrize(
    ("rises", "calm"), [([0, 1, 2, 3, 4, 5, 6, 7], 3.5), ([0, 1, 30, 30, 31, 31, 32, 32], 0.5)]
)
def test_a_roles_reference_is_its_middle_or_its_calmer_part(rises, calm):
    courses = courses_of(50 + np.outer(rises, np.linspace(0, 16 / 15, 640)), ramps.ramp_model(1.0), 1.0, 1.0)
    (course,), _, _ = ramps.references(courses, np.arange(8)[::-1].copy(), np.array([0, 8]))
    assert course[-1] - course[0] == pytest.approx(calm, rel=0.01)


def test_splits_and_hinges():
    steps, noise = np.arange(60), np.random.default_rng(0).normal(0, 0.1, 60)
    assert best_split(3.0 * (steps >= 41) + noise) == 41
    assert best_hinge(0.1 * steps + np.maximum(steps - 24, 0) + noise) == 25


def test_a_shared_course_keeps_what_most_series_do():
    series = np.random.default_rng(0).normal(0, 0.1, (10, 100)) + 5 * (np.arange(100) >= 70)
    series[0, 30:50] += 40
    series[:, 68:72] = np.nan
    (course,) = shared_course(fixed(series), [70], 3)
    np.testing.assert_allclose(course[[0, 40, 67, 69, 72]], [0, 0, 0, np.nan, 5], atol=0.2)
