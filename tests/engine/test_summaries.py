import warnings

import numpy as np
import pytest
from sklearn.decomposition import PCA

from fleetlens.analysis.identity import carry_over
from fleetlens.analysis.projection import inside_polygon, principal_plane
from fleetlens.series.pixels import envelope, line_density, value_range
from fleetlens.series.profiles import most_typical, profile, without_offsets
from fleetlens.series.runs import runs
from fleetlens.series.scale import percentiles


@pytest.mark.parametrize("seed", range(5))
def test_percentiles_equal_numpys(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(1, 30), 12))
    values[rng.random(values.shape) < 0.3] = np.nan
    values[:, 3] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0)
    np.testing.assert_allclose(percentiles(values, [0.1, 0.5, 0.9]), expected)


def test_a_profile_is_of_the_given_rows():
    course = profile(np.arange(20.0)[:, None] * np.ones(4), np.arange(5, 16))
    assert (course.typical, course.spread) == (10, (6, 14))


def test_offsets_go_and_a_rollout_stays():
    rollout = 10.0 * (np.arange(100) >= np.array([20, 30, 50, 80, 100])[:, None])
    np.testing.assert_array_equal(without_offsets(rollout + np.array([[0], [0], [3], [0], [0]])), rollout)


def test_typical_examples_leave_out_the_odd_hosts():
    values = np.array([[0.0], [9], [1], [0], [-7], [1]])
    assert sorted(most_typical(values, np.arange(6), 10)) == [0, 2, 3, 5]


def test_the_map_is_the_first_two_principal_components():
    frames = (np.random.default_rng(0).normal(size=(300, 6)) * [5, 1, 3, 1, 1, 1]).astype(np.float32)
    points, shares = principal_plane(frames)
    reference = PCA(2).fit(frames)
    np.testing.assert_allclose(np.abs(points.T), np.abs(reference.transform(frames)), atol=1e-3)
    np.testing.assert_allclose(shares, reference.explained_variance_ratio_, rtol=1e-4)


@pytest.mark.parametrize(("n_hosts", "n_far"), [(500, 5), (10_000, 30), (10_000, 300)])
def test_a_far_group_stands_apart_on_the_map(n_hosts, n_far):
    frames = np.random.default_rng(0).normal(size=(n_hosts, 8)).astype(np.float32)
    frames[:n_far, 3] += 200
    x, _ = principal_plane(frames).points
    assert x[:n_far].min() - x[n_far:].max() > np.ptp(x[n_far:])


def test_the_map_of_one_host_with_one_frame():
    points, shares = principal_plane(np.ones((1, 1), np.float32))
    assert points.tolist() == [[0], [0]]
    assert shares.tolist() == [0, 0]


def test_inside_a_concave_polygon():
    x, y = points = np.random.default_rng(0).uniform(-1, 3, (2, 2000)).astype(np.float32)
    ell = np.array([[0, 2, 2, 1, 1, 0], [0, 0, 1, 1, 2, 2]], float)
    expected = (x > 0) & (y > 0) & (((x < 2) & (y < 1)) | ((x < 1) & (y < 2)))
    np.testing.assert_array_equal(inside_polygon(points, ell), expected)


@pytest.mark.parametrize(("n_steps", "step_range"), [(7, (0, 6)), (200, (0, 199)), (50, (10.3, 21.8))])
def test_line_density_equals_tracing_each_line(n_steps, step_range):
    values = np.random.default_rng(n_steps).normal(size=(20, n_steps))
    height, width, rows = 15, 24, np.arange(3, 18)
    expected = np.zeros((height, width), int)
    edges = np.linspace(*step_range, width + 1)
    for line in values[rows]:
        for column in range(width):
            left, right = edges[column : column + 2]
            visited = np.interp([left, right, *np.arange(np.ceil(left), right)], np.arange(n_steps), line)
            low, high = np.floor((np.array([visited.min(), visited.max()]) + 2) / 4 * height)
            expected[(low <= np.arange(height)) & (np.arange(height) <= high), column] += 1
    np.testing.assert_array_equal(line_density(values, rows, step_range, (-2, 2), (height, width)), expected)


def test_line_density_leaves_gaps_empty_and_shows_a_lone_value():
    values = np.array([[np.nan, np.nan, 0.5, np.nan, np.nan]])
    assert line_density(values, np.array([0]), (0, 4), (0, 1), (1, 5)).tolist() == [[0, 0, 1, 0, 0]]


def test_the_envelope_keeps_every_spike_near_its_step():
    values = np.zeros((100_000, 2))
    values[54_321, 0], values[777, 1], values[:50] = 9, -4, np.nan
    steps, points = envelope(values, 1000)
    assert len(points) <= 1000
    assert (points[:, 0].max(), points[:, 1].min()) == (9, -4)
    assert abs(steps[points[:, 0].argmax()] - 54_321) <= 200


def test_a_value_range_is_never_empty():
    assert [value_range(np.array(values, float)) for values in ([], [np.nan], [3], [1, np.nan, 4])] == [
        (0, 1),
        (0, 1),
        (3, 4),
        (1, 4),
    ]


def test_runs():
    assert [part.tolist() for part in runs(np.array([1, 1, 0, 1]))] == [[0, 2, 3], [2, 3, 4], [1, 0, 1]]


def test_numbers_follow_the_largest_overlap():
    earlier = np.array([0, 0, 0, 0, 1, 1, -1])
    assert carry_over(np.array([1, 1, 1, 2, 0, 0, 3]), earlier, [5, 0]) == [0, 5, 1, 2]
