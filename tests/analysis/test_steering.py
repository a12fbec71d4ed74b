"""Levels, shares, names and metrics."""

import numpy as np
import polars as pl
import pytest
from scipy.cluster import hierarchy
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import covey
from tests.segments import SEGMENTS, customers, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


@pytest.mark.parametrize("method", ["auto", "kmeans", "fuzzy", "hierarchical"])
@pytest.mark.parametrize("k", [[4, 2, 3], "2-4", range(2, 5)], ids=str)
def test_several_counts_give_levels_of_which_the_clearest_is_the_result(method, k):
    result = covey.analyze(customers(), method=method, k=k)
    assert [level.k for level in result.levels] == [2, 3, 4]
    assert [len(set(level.labels)) for level in result.levels] == [2, 3, 4]
    assert (result.k, result.levels[1].verdict) == (3, "distinct")
    assert np.array_equal(result.levels[1].labels, result.labels)


@pytest.mark.parametrize(("low", "high"), [(0.3, None), (None, 0.35), (0.25, 0.4), (1 / 3, 1 / 3)])
def test_shares_are_kept_exactly_and_the_model_repeats_them(low, high, tmp_path):
    result = covey.analyze(customers(), k=3, min_share=low, max_share=high)
    shares = np.bincount(result.labels) / 180
    assert (low or 0) <= shares.min() <= shares.max() <= (high or 1)
    result.save(tmp_path)
    assert np.array_equal(covey.load(tmp_path).assign(customers()), result.labels)


def test_even_territories_stay_compact():
    result = covey.analyze(places(), geo="lat,lon", k=6, max_share=0.17)
    assert np.bincount(result.labels).tolist() == [30] * 6
    assert all(len(set(SEGMENTS[result.labels == cluster])) == 1 for cluster in range(6))


def test_without_k_the_shares_limit_the_choice():
    assert covey.analyze(customers(), max_share=0.2).k == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3, "min_share": 0.4}, "cannot be split so into 3 clusters.*-k 1 to 2"),
        ({"k": 3, "max_share": 0.3}, "into 3 clusters"),
        ({"min_share": 0.4, "max_share": 0.45}, "any number of"),
        ({"min_share": 0.5, "max_share": 0.2}, "any number of"),
        ({"min_share": 10}, "0.1 for 10%"),
        ({"min_share": 0.1, "center": "median"}, "--center median"),
        ({"k": 3, "names": ["a", "b"]}, "2 names, but there are 3"),
        ({"names": "a,b"}, "2 names, but there are 3"),
        ({"names": "a,a,b"}, "a different name"),
        ({"k": "5-3"}, "3-8"),
        ({"k": "2-900"}, "at most 30"),
        ({"weights": "spending=-1"}, "'spending'.*-1"),
        ({"weights": "spending"}, "spend=2"),
        ({"metric": "taxicab"}, "taxicab"),
        ({"metric": "hamming", "method": "kmeans"}, "--metric hamming does not apply"),
    ],
)
def test_impossible_requests_name_their_cause(options, message):
    with pytest.raises(covey.CoveyError, match=message):
        covey.analyze(customers(), **options)


def test_names_reach_every_output_and_stay_text(tmp_path):
    names = ["Thrifty, mostly", "=1+1", "<b>Keen</b>"]
    covey.analyze(customers(), names=names).save(tmp_path)
    written = pl.read_csv(tmp_path / "clusters.csv")["cluster_name"].unique(maintain_order=True)
    assert written.to_list() == [names[0], "'=1+1", names[2]]
    assert covey.load(tmp_path).names == tuple(names)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert names[0] in page
    assert names[2] not in page


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'min_share'"):
        covey.analyze(customers(), minshare=0.1)


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "canberra", "cosine", "correlation"])
def test_a_metric_gives_scipys_tree_and_a_model_that_repeats_it(metric, tmp_path):
    rows = np.random.default_rng(0).lognormal(size=(120, 5))
    result = covey.analyze(rows, metric=metric, scale="none", linkage="average", k=4)
    tree = hierarchy.linkage(rows, "average", metric.replace("manhattan", "cityblock"))
    assert adjusted_rand_score(hierarchy.fcluster(tree, 4, "maxclust"), result.labels) == 1
    result.save(tmp_path)
    assert np.array_equal(covey.load(tmp_path).assign(rows), result.labels)


@pytest.mark.parametrize(("metric", "eps"), [("cosine", 0.003), ("manhattan", 0.8)])
def test_eps_is_in_the_metrics_own_unit(metric, eps):
    rows = np.random.default_rng(0).lognormal(size=(300, 3))
    result = covey.analyze(rows, metric=metric, scale="none", eps=eps)
    noise = DBSCAN(eps, metric=metric).fit_predict(rows) == -1
    assert 0.05 < noise.mean() < 0.95
    assert np.array_equal(result.labels == -1, noise)
    assert np.array_equal(result.assign(rows), result.labels)


def test_row_weights_are_repeated_rows():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"a": rng.normal(size=90), "b": rng.normal(size=90), "n": rng.integers(1, 9, 90)}
    )
    options, copies = {"init": table[:3, :2], "scale": "standard"}, np.repeat(range(90), table["n"])
    weighted = covey.analyze(table, row_weight="n", **options)
    repeated = covey.analyze(table[copies].drop("n"), **options)
    assert np.array_equal(weighted.labels[copies], repeated.labels)
    for ours, theirs in zip(weighted.profiles, repeated.profiles, strict=True):
        assert (ours.size, ours.centre) == (theirs.size, pytest.approx(theirs.centre))


def three_blobs(rows=600):
    """In the order 0, 1, 2, 0, 1, 2, ..."""
    groups = np.arange(rows) % 3
    centres = np.array([[0, 0, 0], [8, 8, 0], [0, 8, 8]])
    return centres[groups] + np.random.default_rng(0).normal(size=(rows, 3)), groups


def test_row_weights_hide_no_group_from_auto():
    rows, groups = three_blobs()
    table = pl.DataFrame(rows).with_columns(n=pl.Series(np.where(groups == 0, 5, 1)))
    assert adjusted_rand_score(groups, covey.analyze(table, row_weight="n").labels) == 1


def test_missing_values_leave_no_level_twice():
    rows, _ = three_blobs()
    rows[np.random.default_rng(1).random(rows.shape) < 0.15] = np.nan
    result = covey.analyze(rows)
    counts = [level.k for level in result.levels]
    assert (result.k, counts) == (3, sorted(set(counts)))
