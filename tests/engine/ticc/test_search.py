import numpy as np
import pytest

from fleetlens.ticc.blocks import Blocks
from fleetlens.ticc.channels import learn_channels
from fleetlens.ticc.search import search
from fleetlens_datasets.regimes import make_regimes
from support.regimes import macro_f1, stack_windows

SPARSITY, RIDGE = 0.05, 0.1


def cut(values, bounds=None):
    series, *_ = learn_channels(values, range(values.shape[1]), np.array(bounds or [0, len(values)]), 5)
    return series, Blocks(series, SPARSITY)


def test_block_sums_match_sums_over_rows():
    series, blocks = cut(make_regimes().values)
    windows = stack_windows(series.values.T.astype(float), 5)
    extended = np.c_[windows, np.ones(len(windows))]
    block_of = blocks.row_labels(np.arange(len(blocks)))[series.usable]
    random = np.random.default_rng(0)
    labels, weights = random.integers(3, size=len(blocks)), random.normal(size=len(blocks))
    group_of = labels[block_of]

    pooled = [(extended.T * weights[block_of] * (group_of == k)) @ extended for k in range(3)]
    np.testing.assert_allclose(blocks.pool(labels, weights), pooled, atol=1e-9)

    forms = np.array(pooled)
    by_row = np.einsum("ti,tij,tj->t", extended, forms[group_of], extended)
    np.testing.assert_allclose(blocks.project(labels, forms), np.bincount(block_of, by_row) / blocks.sizes)

    for (a, b), cost in np.ndenumerate(blocks.union_costs(labels)):
        rows = windows[np.isin(group_of, [a, b])]
        ridged = np.cov(rows.T, bias=True) + RIDGE * np.eye(25)
        assert cost == pytest.approx(len(rows) / 2 * np.linalg.slogdet(ridged)[1])


def test_a_change_from_one_host_to_the_next_is_no_switch():
    values = make_regimes([0, 1], segment_length=204).values
    labels = np.repeat([0, 1], 10)
    assert cut(values)[1].switches(labels).tolist() == [[0, 1], [1, 0]]
    assert not cut(values, [0, 204, 408])[1].switches(labels).any()


@pytest.mark.parametrize("seed", range(3))
def test_regimes_that_take_turns_too_fast_for_the_first_cut_are_found(seed):
    truth = make_regimes([0, 1] * 16, segment_length=400, seed=seed)
    _, blocks = cut(truth.values)
    assert macro_f1(truth.labels, blocks.row_labels(search(blocks, 2, 45.0, seed))) > 0.9
