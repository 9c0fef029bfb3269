import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from fleetlens.anomaly import SubspaceDetector


def low_rank(rows, seed, noise=0.1):
    mix = np.random.default_rng(0).normal(size=(2, 6))
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, 2)) @ mix + noise * random.normal(size=(rows, 6))


TRAIN, TEST = low_rank(5_000, 1), low_rank(5_000, 2)


@parametrize_with_checks([SubspaceDetector()])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_components", [1, 3, 0.95, 0.995])
def test_statistics_match_a_textbook_pca(n_components):
    train, test = ((x - TRAIN.mean(axis=0)) / TRAIN.std(axis=0, ddof=1) for x in (TRAIN, TEST))
    pca = PCA(n_components).fit(train)
    residuals = test - pca.inverse_transform(pca.transform(test))
    detector = SubspaceDetector(n_components=n_components).fit(TRAIN)
    spe, t2 = detector.statistics(TEST)
    assert detector.n_components_ == pca.n_components_
    np.testing.assert_allclose(detector.contributions(TEST), residuals**2, atol=1e-10)
    np.testing.assert_allclose(spe, (residuals**2).sum(axis=1))
    np.testing.assert_allclose(t2, (pca.transform(test) ** 2 / pca.explained_variance_).sum(axis=1))


def test_reproduces_the_tennessee_eastman_table(reference_data):
    """Table 4 of Russell, Chiang and Braatz (2000): the share of each fault's rows that is missed."""
    folder = reference_data / "anomalies/tep"

    def run(name):
        return pd.read_parquet(folder / f"{name}.parquet").drop(columns="label", errors="ignore")

    detector = SubspaceDetector(n_components=11).fit(run("d00_train"))
    thresholds = np.sort(detector.statistics(run("d00_te")))[:, [-10]]
    table = pd.read_csv(folder / "pca_missed_detection.csv")
    missed = [(detector.statistics(run(f"d{k:02}_te")[160:]) <= thresholds).mean(axis=1) for k in table.fault]
    assert len(missed) == 21
    np.testing.assert_allclose(missed, table[["published_missed_Q", "published_missed_T2"]], atol=0.03)


def test_thresholds_come_from_the_normal_data():
    detector = SubspaceDetector().fit(TRAIN)
    assert detector.spe_threshold_ == pytest.approx(np.quantile(detector.statistics(TRAIN).spe, 0.99))
    assert 0.005 < detector.is_anomalous(TEST).mean() < 0.02
    assert not detector.is_anomalous(TEST / 2).any()


def test_spe_sees_a_broken_relationship_and_t2_an_extreme():
    detector = SubspaceDetector().fit(pd.DataFrame(TRAIN, columns=list("abcdef")))
    rows = pd.DataFrame([[0, 0, 0, 2, 0, 0], 8 * low_rank(1, 3, noise=0)[0]], columns=list("abcdef"))
    spe, t2 = detector.statistics(rows)
    assert list(spe > detector.spe_threshold_) == [True, False]
    assert list(t2 > detector.t2_threshold_) == [False, True]
    assert detector.is_anomalous(rows).all()
    assert detector.contributions(rows).iloc[0].idxmax() == "d"


def test_rounding_noise_is_never_an_anomaly():
    whole = SubspaceDetector(n_components=6).fit(TRAIN)
    assert not whole.statistics(TEST).spe.any()
    exact = SubspaceDetector(n_components=4).fit(low_rank(500, 1, noise=0))
    assert exact.n_components_ == 2
    assert exact.statistics(low_rank(500, 2, noise=0)).spe.max() < exact.spe_threshold_


@pytest.mark.parametrize("level", [0.0, 0.1, 7e14])
def test_a_constant_channel_counts_only_when_it_moves(level):
    train, test = (np.column_stack([x, np.full(len(x), level)]) for x in (TRAIN, TEST))
    detector = SubspaceDetector().fit(train)
    np.testing.assert_allclose(detector.statistics(test), SubspaceDetector().fit(TRAIN).statistics(TEST))
    test[0, -1] = 1.01 * level + 0.01
    assert detector.is_anomalous(test)[0]
    assert detector.contributions(test)[0].argmax() == 6


def test_gaps_are_not_anomalies():
    random = np.random.default_rng(0)
    train, test = (np.where(random.random(x.shape) < 0.1, np.nan, x) for x in (TRAIN, TEST))
    test[0], test[1, 0], test[2] = np.nan, np.inf, [np.nan, 0, 0, 3, 0, 0]
    flagged = SubspaceDetector().fit(train).is_anomalous(test)
    assert list(flagged[:3]) == [False, False, True]
    assert flagged.mean() < 0.02


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_do_not_matter(factor):
    scores = SubspaceDetector().fit(TRAIN * factor).anomaly_scores(TEST * factor)
    np.testing.assert_allclose(scores, SubspaceDetector().fit(TRAIN).anomaly_scores(TEST))


@pytest.mark.parametrize(
    ("options", "x", "cause"),
    [
        ({"n_components": 7}, TRAIN, "from 1 to 6"),
        ({"n_components": 0}, TRAIN, "number of components"),
        ({"n_components": 1.5}, TRAIN, "number of components"),
        ({"false_alarm_rate": 1}, TRAIN, "false alarm rate"),
        ({}, np.full((9, 2), np.nan), "no values"),
        ({}, np.zeros((3, 2_001)), "over the limit"),
        ({}, pd.DataFrame({"host": ["a", "b"]}), "'host' holds"),
    ],
)
def test_bad_input_names_its_cause(options, x, cause):
    with pytest.raises(ValueError, match=cause):
        SubspaceDetector(**options).fit(x)
