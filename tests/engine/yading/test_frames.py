import numpy as np
import pytest

from fleetlens.yading.frames import FEWEST_FRAMES, MOST_FRAMES, frequency_bound, plan_reduction, reduce_series


def slow_frames(series, edges, by_shape):
    rows = []
    for values in np.where(np.isfinite(series), series, np.nan).astype(float):
        if by_shape:
            values = (values - np.nanmean(values)) / np.nanstd(values)
        parts = np.split(values, edges[1:-1])
        known = [frame for frame, part in enumerate(parts) if not np.isnan(part).all()]
        rows.append(np.interp(range(len(parts)), known, [np.nanmean(parts[frame]) for frame in known]))
    return np.array(rows)


def waves(period, n_series=20, n_steps=1000):
    rng = np.random.default_rng(period)
    clean = np.sin(2 * np.pi * (np.arange(n_steps) / period + rng.random((n_series, 1))))
    return clean + rng.normal(0, 0.05, clean.shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("by_shape", [False, True])
@pytest.mark.parametrize("n_steps", [20, 33, 301])
def test_frames_equal_plain_means(dtype, by_shape, n_steps):
    rng = np.random.default_rng(0)
    series = rng.normal(50, 10, (40, n_steps)).astype(dtype)
    series[rng.random(series.shape) < 0.1] = np.nan
    series[1, : n_steps // 3] = series[2, -n_steps // 3 :] = np.nan
    series[3, n_steps // 4 : n_steps // 2] = np.inf
    reduction = plan_reduction(series, by_shape=by_shape, ordered=True)
    frames, present = reduce_series(series, reduction)
    expected = slow_frames(series, reduction.edges, by_shape)
    np.testing.assert_allclose(frames * reduction.scale + reduction.offset, expected, atol=1e-4)
    assert present.all()


def test_unordered_columns_are_neither_averaged_nor_interpolated():
    counts = np.tile(np.arange(100.0) ** 2, (9, 1))
    reduction = plan_reduction(counts, by_shape=False, ordered=False)
    counts[0, 50], counts[1] = np.nan, np.nan
    frames, present = reduce_series(counts, reduction)
    np.testing.assert_array_equal(frames, np.zeros((9, 100)))
    assert list(np.flatnonzero(~present)) == [1]


@pytest.mark.parametrize("period", [10, 24, 100])
def test_autocorrelation_gives_the_period(period):
    assert 1 / frequency_bound(waves(period)) == pytest.approx(period, rel=0.05)


def test_the_bound_is_the_80th_percentile():
    assert frequency_bound(np.vstack([waves(100, 18), waves(10, 2)])) == pytest.approx(0.01, rel=0.05)
    assert frequency_bound(np.vstack([waves(100, 14), waves(10, 6)])) == pytest.approx(0.1, rel=0.05)


def test_noise_and_constants_have_no_frequency():
    assert frequency_bound(np.random.default_rng(0).normal(size=(50, 1000))) == 0
    assert frequency_bound(np.ones((5, 100))) == 0


@pytest.mark.parametrize(("period", "count"), [(500, FEWEST_FRAMES), (26, 80), (4, MOST_FRAMES)])
def test_the_sampling_theorem_gives_the_frames_within_limits(period, count):
    assert len(plan_reduction(waves(period), by_shape=False, ordered=True).offset) == count
