import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fleetlens import read
from fleetlens.triage.explanations import Explainer, explain
from fleetlens.triage.splits import best_splits, gain
from fleetlens_datasets.incidents import planted_cause, wide_inventory
from support.triage import cause_comes_first

COLUMNS = ["condition", "text", "matched", "fine", "unexplained", "rest", "p_value", "alike"]


@pytest.fixture(scope="module")
def hosts():
    return wide_inventory(3000, np.random.default_rng(0))


def test_gain_is_half_the_g_statistic():
    table = [[30, 10], [5, 900]]
    statistic = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert gain(30.0, 10.0, 35.0, 910.0) == pytest.approx(statistic / 2)
    assert gain(5.0, 900.0, 35.0, 910.0) == 0


@pytest.mark.parametrize("seed", range(8))
def test_the_best_range_and_value_are_those_of_trying_all(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(31, size=600, dtype=np.int32)  # 30 stands for missing
    chosen = rng.random(600) < np.where((codes >= seed) & (codes <= 3 * seed), 0.6, 0.1)
    totals, found = (float(chosen.sum()), float((~chosen).sum())), np.zeros((1, 2, 3))
    sides = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    best_splits(codes[None], np.array([30]), np.array([True]), *sides, (1.0, 1.0), totals, found)

    def slow(low, high):
        inside = (codes >= low) & (codes <= high)
        return gain(float((inside & chosen).sum()), float((inside & ~chosen).sum()), *totals)

    best = max(itertools.starmap(slow, itertools.combinations_with_replacement(range(30), 2)))
    assert found[0, 0, 0] == pytest.approx(slow(*found[0, 0, 1:]))
    assert found[0, 0, 0] == pytest.approx(best, rel=0.02)
    assert found[0, 1, 0] == pytest.approx(max(slow(code, code) for code in range(31)))


@pytest.mark.parametrize("n_terms", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_planted_cause_comes_first(n_terms, seed):
    assert cause_comes_first(planted_cause(4000, n_terms, seed=seed))


def test_random_selections_have_no_explanation(hosts):
    explainer, rng = Explainer(hosts), np.random.default_rng(0)
    found = [explainer.explain(rng.choice(3000, size, replace=False)) for size in [2, 10, 100, 1500] * 10]
    assert sum(map(len, found)) <= 1
    assert list(found[0].columns) == COLUMNS


def test_the_counts_and_the_shortest_condition(hosts):
    selected = (hosts["rack"] == "r17").to_numpy().copy()
    selected[np.flatnonzero(selected)[:4]] = False
    selected[:3] = True
    (row,) = explain(hosts, selected).to_dict("records")
    assert (row["condition"], row["text"]) == ({"rack": "r17"}, "rack = r17")
    assert [row[name] for name in COLUMNS[2:6]] == [37, 4, 3, 2956]
    plain = stats.fisher_exact([[37, 4], [3, 2956]], alternative="greater").pvalue
    assert 74 * plain < row["p_value"] < 1e5 * plain


def test_two_causes_are_two_rows(hosts):
    found = explain(hosts, hosts["rack"].isin(["r3", "r17"]))
    assert sorted(found["text"]) == ["rack = r17", "rack = r3"]


def test_identifiers_are_no_cause():
    names = pd.DataFrame({"serial": np.arange(500), "tag": np.arange(500).astype(str)})
    names["address"] = "10.0.0." + names["tag"]
    assert explain(names, np.arange(500) < 40).empty


def test_attributes_that_cannot_be_told_apart():
    fleet = read(Path(__file__).parents[2] / "inputs" / "error_profile_matrix.csv")
    found = explain(fleet.attributes, ["n08", "n09", "n10", "n11", "n12"])
    assert found[["text", "alike"]].to_numpy().tolist() == [["cluster = X", ["version = 4.1"]]]


def test_numbers_in_text_have_ranges_and_versions_do_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cores": rng.choice(["4", "8", "16", "32"], 900)})
    table["version"] = rng.choice([f"1.{minor}" for minor in range(20)], 900)
    found = explain(table, table["cores"].isin(["8", "16"]) & (table["version"] == "1.10"))
    assert found["condition"].tolist() == [{"cores": pd.Interval(8, 16, "both"), "version": "1.10"}]
    assert found["text"][0] == "cores 8 to 16 and version = 1.10"
    assert explain(table, table["cores"] == "8")["condition"][0] == {"cores": "8"}


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([True, False]),
        pd.Series([3, None], dtype="Int64"),
        pd.Series([0.5, np.inf]),
        pd.Series(["a", None], dtype="category"),
        pd.Series(["a", 1], dtype=object),
        pd.Series(pd.to_datetime(["2026-01-01", "2026-02-01"], utc=True)),
    ],
    ids=lambda values: str(values.dtype),
)
@pytest.mark.parametrize("which", [0, 1])
def test_any_kind_of_column(values, which):
    table = pd.DataFrame({"a": values.repeat(30).reset_index(drop=True), "empty": None})
    selected = np.arange(60) // 30 == which
    (condition,) = explain(table, selected)["condition"]
    assert condition == {"a": None if pd.isna(values[which]) else values[which]}
    np.testing.assert_array_equal(Explainer(table).matches(condition), selected)
    assert len(Explainer(table).categories["a"].codes) == 60


def test_a_drill_down_is_explained_within_itself(hosts):
    among = np.flatnonzero(hosts["role"] == "web")
    chosen = np.flatnonzero((hosts["role"] == "web") & (hosts["kernel"] == "6.8"))
    (row,) = Explainer(hosts).explain(chosen, among).to_dict("records")
    assert (row["text"], row["rest"]) == ("kernel = 6.8", len(among) - len(chosen))


def test_ways_to_give_a_selection(hosts):
    mask = hosts["rack"] == "r5"
    ids = hosts.index[mask]
    for selected in (mask.to_numpy(), mask.tolist(), mask[::-1], ids, list(ids), set(ids)):
        assert explain(hosts, selected)["text"].tolist() == ["rack = r5"]
    for selected in ([], np.ones(3000, bool), ids[0]):
        assert explain(hosts, selected).empty
    assert explain(hosts[[]], mask).empty
    with pytest.raises(ValueError, match="There is no host 'nobody'"):
        explain(hosts, ["nobody"])
    with pytest.raises(ValueError, match="2 entries, for 3,000 hosts"):
        explain(hosts, [True, False])


def test_one_explainer_serves_many_threads(hosts):
    explainer, racks = Explainer(hosts), [f"r{number}" for number in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda rack: explainer.explain(np.flatnonzero(hosts["rack"] == rack)), racks)
    assert [table["condition"][0]["rack"] for table in found] == racks
    codes, values = explainer.categories["rack"]
    assert values[codes].tolist() == hosts["rack"].tolist()
