import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import covey
from covey.analysis import scores
from covey.model import space

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")

SHAPES = {
    "uniform": lambda rng: rng.random((6000, 2)),
    "skewed": lambda rng: rng.lognormal(size=(6000, 4)),
    "repeated": lambda rng: (rng.random((6000, 3)) < [0.5, 0.3, 0.01]) * 0.1,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_large_table_gets_estimated_silhouettes(monkeypatch, shape):
    monkeypatch.setattr(scores, "_SILHOUETTE_WORK", 0)
    monkeypatch.setattr(scores, "_SCORE_ROWS", 2000)
    rows = SHAPES[shape](np.random.default_rng(0))
    result = covey.analyze(rows, method="kmeans", k=4, scale="none")
    estimate, exact = result.findings.scores.silhouette, silhouette_samples(rows, result.labels)
    assert 0 < estimate.error < 0.03
    assert estimate.score == pytest.approx(exact.mean(), abs=4 * estimate.error)
    assert np.abs(estimate.values - exact).mean() < 0.02


def test_a_sample_sets_the_limits_that_find_outliers_among_all_rows(monkeypatch):
    monkeypatch.setattr(scores, "_SAMPLE_ROWS", 500)
    monkeypatch.setattr(scores, "_LEAST_CLUSTER_ROWS", 100)
    centres = np.array([[0, 0], [100, 0]])
    rows = np.random.default_rng(0).random((4000, 2)) + centres[(np.arange(4000) >= 3950) * 1]
    rows[[7, 1234, 3999], 1] += 3
    result = covey.analyze(rows, init=centres, scale="none")
    assert np.flatnonzero(result.findings.scores.outlier).tolist() == [7, 1234, 3999]


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1, 1e6), (1e-170, 0), (1e140, 0), (0, 3)])
def test_wide_rows_keep_their_distances_in_fewer_columns(monkeypatch, unit, shift):
    monkeypatch.setattr(space, "_BLOCK_VALUES", 1000)
    rows = np.random.default_rng(0).normal(size=(20, 300))[[*range(20), 0, 0]]
    points = space.in_fewer_columns(rows * unit + shift)
    assert points.shape == (22, 22)
    assert pdist(points / (unit or 1)) == pytest.approx(pdist(rows) * bool(unit), abs=1e-3)


def test_a_wide_table_has_its_own_silhouettes_and_principal_components(monkeypatch):
    monkeypatch.setattr(space, "_BLOCK_VALUES", 1000)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(45, 200)) + rng.normal(size=(3, 200)).repeat([20, 15, 10], axis=0)
    result = covey.analyze(rows + 50, method="kmeans", k=3, scale="none")
    exact = silhouette_samples(rows, result.labels)
    assert result.findings.scores.silhouette.values == pytest.approx(exact, abs=1e-6)
    peer = PCA(2).fit(rows)
    for axis, values, share in zip(
        result.findings.scatter.axes,
        peer.transform(rows).T,
        peer.explained_variance_ratio_,
        strict=False,
    ):
        assert axis.values == pytest.approx(values, abs=1e-6)
        assert axis.centres[0] == pytest.approx(values[:20].mean())
        assert f"({share:.0%})" in axis.name


def test_a_sample_gives_the_drivers_and_contrasts_even_of_a_small_cluster(monkeypatch):
    centres = np.array([[0, 0], [8, 0], [0, 40]])
    rows = np.random.default_rng(0).normal(size=(6000, 2)) + centres.repeat([3500, 2470, 30], 0)
    exact = covey.analyze(rows, init=centres, scale="none")
    monkeypatch.setattr("covey.analysis.profiles.description._SAMPLE_ROWS", 1000)
    estimate = covey.analyze(rows, init=centres, scale="none")
    assert estimate.drivers != exact.drivers
    assert estimate.drivers == pytest.approx(exact.drivers, abs=0.01)
    for sampled, whole in zip(estimate.profiles, exact.profiles, strict=True):
        assert sampled.contrast == pytest.approx(whole.contrast, rel=0.03, abs=0.05)
        assert sampled.centre == whole.centre


def test_a_sample_holds_the_few_rows_that_have_most_of_the_weight(monkeypatch):
    centres = np.array([[0, 0], [8, 0]])
    rows = np.random.default_rng(0).normal(size=(6000, 2)) + centres.repeat(3000, 0)
    weights = np.where(np.arange(6000) % 1000, 1, 5000)
    rows[weights > 1, 1] = [-3, -3, -3, 3, 3, 3]
    table = {"a": rows[:, 0], "b": rows[:, 1], "weight": weights}
    options = {"method": "kmeans", "k": 2, "scale": "none", "row_weight": "weight"}
    exact = covey.analyze(table, **options)
    monkeypatch.setattr("covey.analysis.profiles.description._SAMPLE_ROWS", 1000)
    estimate = covey.analyze(table, **options)
    assert estimate.drivers == pytest.approx(exact.drivers, abs=0.01)
    for sampled, whole in zip(estimate.profiles, exact.profiles, strict=True):
        assert sampled.name == whole.name
        assert sampled.contrast == pytest.approx(whole.contrast, abs=0.02)
