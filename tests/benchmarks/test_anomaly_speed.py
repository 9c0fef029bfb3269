import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fleetlens import Ticc
from fleetlens.anomaly import SubspaceDetector
from fleetlens.anomaly.review import review
from fleetlens_datasets.anomalies import make_anomalies
from support.timing import seconds


def host(rows):
    return make_anomalies(
        n_rows=rows, n_channels=10, n_regimes=5, memory=0.9, n_borrowed=20, segment_length=rows // 20
    )


@pytest.mark.parametrize(("rows", "target"), [(10_000, 0.1), (1_000_000, 2)])
def test_review(record, rows, target):
    frame = host(rows).test
    regimes = Ticc(n_regimes=5).fit(frame)
    ours = seconds(lambda: review(frame, regimes))
    record(f"Review of a host, {rows:,} × 10", ours=ours)
    assert ours <= target


def test_subspace_beside_scikit_learn(record):
    train, test = (frame.to_numpy() for frame in host(1_000_000)[:2])

    def by_scikit_learn():
        model = make_pipeline(StandardScaler(), PCA(4)).fit(train)
        scaler, pca = model[0], model[1]
        # Both sides score the normal data too, for the thresholds.
        for x in map(scaler.transform, (train, test)):
            scores = pca.transform(x)
            statistics = (
                ((x - pca.inverse_transform(scores)) ** 2).sum(1),
                scores**2 @ (1 / pca.explained_variance_),
            )
        return statistics

    ours = seconds(lambda: SubspaceDetector(n_components=4).fit(train).statistics(test))
    peer = seconds(by_scikit_learn)
    record("Subspace detector, fit and score 1,000,000 × 10", ours=ours, scikit_learn=peer)
    assert ours <= peer


@pytest.mark.parametrize(("rows", "metrics", "target"), [(288, 30, 1), (1_440, 5_000, 10)])
def test_a_wide_host(record, rows, metrics, target):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, metrics)))
    frame.iloc[rows // 2 :, :30] += 10
    ours = seconds(lambda: review(frame, Ticc().fit(frame)))
    record(f"Regimes and review of a host, {rows:,} × {metrics:,}", ours=ours)
    assert ours <= target
