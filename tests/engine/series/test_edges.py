import numpy as np
import pytest

from fleetlens.series import contrasts
from fleetlens.series.clock import Clock
from fleetlens.series.edges import find_edges
from fleetlens.series.jumps import jumps_at
from fleetlens.triage.tracks import float_rows

DAY = Clock(720, 720)
STEPS = np.arange(720)


def cycles(n_series=20, seed=0):
    rng = np.random.default_rng(seed)
    phases = rng.random((n_series, 1))
    return 50 + 12 * np.sin(2 * np.pi * (STEPS / 720 + phases)) + rng.normal(size=(n_series, 720))


def clear_edges(series):
    edges = find_edges(float_rows(series, slice(None)), np.zeros(len(series)), np.zeros(len(series)), DAY)
    return edges._make(column[edges.scores > 7] for column in edges)


@pytest.mark.parametrize("seed", range(5))
def test_a_profile_equals_the_plain_sums(seed):
    raw = cycles(1, seed)[0].astype(np.float32)
    raw[300:] += 15
    raw[np.random.default_rng(seed).integers(720, size=20)] = np.nan
    _, (count,), (steps,), (profile,) = contrasts.find_peaks(
        float_rows(raw[None], slice(None)), np.zeros(1), 22, 22
    )
    known, profile = raw[~np.isnan(raw)], profile[:, :count]
    np.testing.assert_array_equal(steps[:count], np.flatnonzero(~np.isnan(raw)))
    np.testing.assert_array_equal(
        profile[contrasts.SMOOTH, 1:-1], np.median([known[:-2], known[1:-1], known[2:]], axis=0)
    )
    level = profile[contrasts.LEVEL]
    narrow = [
        level[index : index + 3].mean() - level[index - 3 : index].mean() for index in range(3, count - 2)
    ]
    np.testing.assert_allclose(profile[contrasts.NARROW, 3:-2], narrow, atol=1e-9)
    peak = profile[contrasts.SCORE].argmax()
    assert (steps[peak], profile[contrasts.SIZE, peak]) == (
        pytest.approx(300, abs=1),
        pytest.approx(15, abs=3),
    )
    assert np.ptp([level[:100].mean(), level[100:200].mean(), level[200:280].mean()]) < 3  # of a swing of 24


def test_noise_is_the_mean_move_with_the_three_largest_cut_down():
    values = np.random.default_rng(0).standard_t(2, 200)
    moves = np.abs(np.diff(values))
    assert contrasts._noise(values) == pytest.approx(0.886 * np.minimum(moves, np.sort(moves)[-4]).mean())


def test_cycles_and_spikes_have_no_edges():
    series = cycles(300)
    series[:, [100, 333, 334, 500, 502]] += 40
    assert not len(clear_edges(series).rows)


@pytest.mark.parametrize("size", [15, -15])
@pytest.mark.parametrize(("onset", "end"), [(100, 720), (716, 720), (300, 304), (200, 500)])
def test_a_step_or_a_pulse_is_one_edge(onset, end, size):
    series = cycles()
    series[:, onset:end] += size
    edges = clear_edges(series)
    assert edges.rows.tolist() == list(range(20))
    assert (set(edges.onsets), set(edges.ends)) == ({onset}, {end})
    np.testing.assert_allclose(edges.sizes, size, atol=4)


@pytest.mark.parametrize("period", [30, 120, 360])
def test_a_job_is_no_edge_and_hides_no_incident(period):
    series = cycles() + 20 * ((STEPS + 7) % period < period / 3)
    series[0, 232:238] = np.nan
    assert not len(clear_edges(series).rows)
    series[:, 581:] += 18
    edges = clear_edges(series)
    assert (edges.rows.tolist(), set(edges.onsets)) == (list(range(20)), {581})


def test_once_before_is_an_earlier_incident_and_twice_is_a_habit():
    series = cycles()
    series[:, 200:210] += 20
    series[:, 711:] += 20
    assert set(clear_edges(series).onsets) == {200, 711}
    series[:, 437:447] += 20
    assert not len(clear_edges(series).rows)


def test_a_slow_rise_and_a_sudden_return_is_no_fall():
    series = cycles()
    series[:, 400:420] += np.linspace(0, 25, 20)
    assert not (clear_edges(series).sizes < 0).any()


def test_jumps_are_trimmed_means_less_the_slope():
    series = 0.5 * STEPS + np.array([[0], [7], [-3]]) * (STEPS >= 300)
    jumps, _, levels = jumps_at(float_rows(series, slice(None)), 300, 720, 3, np.empty(0))
    np.testing.assert_allclose(jumps, [0, 7, -3], atol=1e-6)
    np.testing.assert_allclose(levels, np.median(series[:, 297:300], axis=1))


def test_the_errors_of_jumps_are_honest_and_other_edges_stay_out():
    series = cycles(2000)
    series[:1000, 310:] += 30
    jumps, errors, _ = jumps_at(float_rows(series, slice(None)), 300, 720, 44, np.empty(0))
    assert np.abs(jumps).max() < 5
    assert 0.7 < np.std(jumps / errors) < 1.6


def test_a_scheduled_jump_counts_as_none():
    series = float_rows(cycles(2) + 20 * np.array([STEPS % 240 < 60, STEPS >= 480]), slice(None))
    jumps = jumps_at(series, 480, 720, 44, np.array([240.0]))[0]
    assert np.isnan(jumps[0])
    assert jumps[1] == pytest.approx(20, abs=2)


def test_no_slope_of_a_cycle_makes_a_step_a_recovery():
    series = cycles(2000)
    series[:, 400:] += 13
    assert len(set(clear_edges(series).rows)) == 2000
