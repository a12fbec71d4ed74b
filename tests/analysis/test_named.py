import numpy as np
import polars as pl
import pytest
from scipy.cluster import hierarchy
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import covey
from covey.analysis import assessment
from tests.segments import METHODS, SEGMENTS, customers, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


@pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
def test_every_method_finds_the_segments_largest_first(options):
    order = np.random.default_rng(0).permutation(len(SEGMENTS))
    result = covey.analyze(customers()[order], **options)
    assert np.array_equal(result.labels, SEGMENTS[order])
    assert result.verdict == "distinct"
    assert min(profile.stability for profile in result.profiles) > 0.85


@pytest.mark.parametrize("method", ["auto", "kmeans", "fuzzy", "hierarchical"])
def test_four_groups_are_found_unaided(four_groups, method):
    assert covey.analyze(four_groups, method=method).k == 4


def test_kmeans_gives_segments_even_where_no_k_stands_out():
    result = covey.analyze(np.random.default_rng(0).random((300, 2)), method="kmeans")
    assert "no k stands out" in result.findings.reasons[1]
    assert 2 <= result.k <= 8


def test_starting_centres_are_in_original_units_and_matched_by_name(tmp_path):
    table = customers()
    starts = pl.DataFrame({"spending": [480, 520, 500], "Income (k$)": [30, 30, 80]})
    starts.write_csv(tmp_path / "starts.csv")
    result = covey.analyze(table, init=tmp_path / "starts.csv", scale="standard")
    values = table.select(starts.columns).to_numpy()
    mean, spread = values.mean(axis=0), values.std(axis=0, ddof=1)
    peer = cluster.KMeans(3, init=(starts.to_numpy() - mean) / spread, tol=0)
    assert adjusted_rand_score(peer.fit_predict((values - mean) / spread), result.labels) == 1
    assert adjusted_rand_score(SEGMENTS, result.labels) < 0.8  # so the start did matter
    with pytest.raises(covey.CoveyError, match="-k is 2, but --init holds 3"):
        covey.analyze(table, init=starts, k=2)


def test_memberships_follow_the_clusters_numbers():
    result = covey.analyze(customers().reverse(), fuzzifier=1.5)
    memberships = result.findings.clustering.memberships
    assert np.array_equal(memberships.argmax(axis=1), result.labels)
    assert np.allclose(memberships.sum(axis=1), 1)


def test_a_picked_eps_is_stated_and_repeats_the_run(four_groups):
    picked = covey.analyze(four_groups, method="dbscan")
    summary = picked.summary()
    eps = summary["parameters"]["eps"]
    assert any(f"eps = {eps} was picked" in reason for reason in summary["reasons"])
    assert np.array_equal(covey.analyze(four_groups, eps=eps).labels, picked.labels)


def test_named_parameters_mean_what_they_do_in_the_peers(four_groups):
    def labels(**options):
        return covey.analyze(four_groups, scale="none", **options).labels

    tree = hierarchy.linkage(four_groups, "average")
    cut = hierarchy.fcluster(tree, 0.6, "distance")
    assert adjusted_rand_score(cut, labels(linkage="average", height=0.6)) == 1
    peer = cluster.DBSCAN(0.15, min_samples=6).fit_predict(four_groups)
    assert np.array_equal(labels(eps=0.15, min_samples=6) == -1, peer == -1)


@pytest.mark.parametrize("k", [1, 3, 175])
def test_the_dendrogram_line_gives_the_clusters(four_groups, k):
    result = covey.analyze(four_groups, linkage="complete", k=k)
    tree = result.findings.clustering.dendrogram
    assert adjusted_rand_score(covey.cut(tree.merges, height=tree.height), result.labels) == 1


@pytest.mark.parametrize(("eps", "k"), [(19.30, 0), (19.31, 1), (22.23, 1), (22.24, 2)])
def test_geo_takes_degrees_and_kilometres(eps, k):
    table = pl.DataFrame({"lat": [80, 80, 0, 0], "lon": [0.0, 1, 179.9, -179.9]})
    result = covey.analyze(table, geo="lat,lon", eps=eps, min_samples=2)
    assert result.k == k
    assert np.count_nonzero(result.labels == -1) == 4 - 2 * k


def test_geo_heights_are_in_kilometres():
    table = pl.DataFrame({"lat": [80, 80, 0, 0], "lon": [0.0, 1, 179.9, 180.1]})
    result = covey.analyze(table, geo=["lat", "lon"], linkage="average", height=25)
    assert result.labels.tolist() == [0, 0, 1, 1]
    heights = result.findings.clustering.dendrogram.merges[:2, 2]
    assert heights == pytest.approx([19.3086, 22.2390], abs=1e-4)
    assert result.findings.scores.distances[2] == pytest.approx(22.2390 / 2, abs=1e-3)


@pytest.mark.parametrize("name", ["auto", "kmeans", "fuzzy", "hdbscan", "hierarchical"])
def test_a_place_on_the_date_line_stays_whole(name):
    result = covey.analyze(places(), geo="lat,lon", **METHODS[name])
    assert np.array_equal(result.labels, SEGMENTS)
    assert np.array_equal(result.assign(places(seed=1)), SEGMENTS)
    assert abs(result.profiles[0].centre["lon"]) == pytest.approx(180, abs=0.1)
    assert result.profiles[0].spread["lon"] == pytest.approx(0.2, abs=0.05)
    assert result.profiles[1].name.startswith("47.")


def test_density_stability_is_measured_on_every_row_or_not_at_all(monkeypatch):
    rows = np.random.default_rng(0).random((12_000, 2)) + np.repeat([[0], [3]], 6000, axis=0)
    options = {"eps": 0.03, "scale": "none"}  # too small a radius for 2,000 of these rows
    assert min(each.stability for each in covey.analyze(rows, **options).profiles) > 0.95
    monkeypatch.setattr(assessment, "_RESAMPLED_VALUES", 0)
    result = covey.analyze(rows, **options)
    assert min(each.stability for each in result.profiles) > 0.95
    assert "only 2 resamples" in result.findings.reasons[-1]


def test_nothing_but_noise_is_an_answer_with_advice(tmp_path):
    result = covey.analyze(customers(), eps=1e-9)
    assert (result.k, set(result.labels)) == (0, {-1})
    assert any("larger --eps" in warning for warning in result.warnings)
    result.save(tmp_path)
    assert set(covey.load(tmp_path).assign(customers(seed=1))) == {-1}


@pytest.mark.parametrize("method", ["kmeans", "fuzzy"])
def test_more_clusters_than_distinct_rows(method):
    result = covey.analyze(np.repeat([[3.5], [8.5]], 3, axis=0), ["x1"], method, k=4)
    assert result.labels.tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    assert result.summary()["parameters"]["k"] == result.k == 2
    assert result.warnings


def test_dbscan_with_a_picked_eps_leaves_no_fringe_of_specks():
    rows = np.random.default_rng(0).normal(size=(20_000, 2)) + np.resize(
        [0, 0, 12, 12], (20_000, 2)
    )
    assert covey.analyze(rows, method="dbscan").k <= 4
    given = covey.analyze(rows[:2000], eps=0.2)
    assert given.summary()["parameters"]["min_samples"] == 5
