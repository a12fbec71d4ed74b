from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans as PeerKMeans

from covey.core.errors import CoveyError, CoveyWarning
from covey.core.threads import limit_threads
from covey.engines.rows import LocalRows
from covey.geometry.tiles import TILE
from covey.methods.kmeans import exhaustive, kmeans, nearest_centres
from covey.methods.kmeans.passes import CentreSpace
from covey.methods.kmeans.robust import medoid
from covey.methods.kmeans.starts import draw_sample
from covey.methods.kmeans.tracker import LocalTracker
from tests.naive import kmeans as naive
from tests.split_rows import SplitRows

seeds = st.integers(0, 2**31)
sizes = st.sampled_from([3, TILE - 1, TILE, TILE + 1, 63, 64, 65, 200])
widths = st.sampled_from([1, 2, 4, 5, 8, 9, 17, 70])


def column(values, dtype=float):
    return np.array(values, dtype)[:, None]


def with_bounds():
    """Use Hamerly's bounds even on tables so small that every row would be searched."""
    return patch.multiple(exhaustive, _MOST_WORK=0, _SMALL_PASS=0)


def tracked(rows, centres):
    one, other = LocalTracker(rows, None), LocalTracker(rows, None)
    one.assign(centres)
    with with_bounds():
        other.assign(centres)
    assert (one.labels == other.labels).all()
    return one.labels


def blobs(n, d, k, seed=0, spread=3.0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(k, d)) * spread)[rng.integers(k, size=n)] + rng.normal(size=(n, d))


@given(seeds, sizes, widths, st.integers(1, 40), st.sampled_from([1e-150, 1e-20, 1, 1e20, 1e149]))
def test_nearest_centre_is_exact_at_any_magnitude(seed, n, d, k, scale):
    rng = np.random.default_rng(seed)
    rows, centres = rng.normal(size=(n, d)) * scale, rng.normal(size=(k, d)) * scale
    assert (tracked(rows, centres) == naive.distances(rows, centres).argmin(1)).all()


@given(seeds, widths, st.sampled_from([1e-3, 1e-6, 1e-9]), st.sampled_from([1, 1e4, 1e40]))
def test_near_ties_and_far_centres_are_decided_exactly(seed, d, margin, far):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(20, d))
    a, b = centres[rng.integers(20, size=(2, 100))]
    rows = (a + b) / 2 + (a - b) * margin * rng.choice([-1, 1], size=(100, 1))
    centres[-1] *= far
    table = naive.distances(rows, centres)
    assert (tracked(rows, centres) == table.argmin(1)).all()


@given(seeds, widths, st.sampled_from(["euclidean", "manhattan"]))
def test_a_tie_goes_to_the_lowest_index(seed, d, metric):
    rng = np.random.default_rng(seed)
    rows, centres = rng.integers(3, size=(150, d)), rng.integers(3, size=(30, d))
    expected = naive.distances(rows, centres, metric == "manhattan").argmin(1)
    assert (nearest_centres(rows, centres, metric) == expected).all()


@given(seeds, sizes, widths, st.integers(1, 20), st.sampled_from([np.float32, np.float64]))
def test_matches_the_naive_loop_through_empty_clusters(seed, n, d, k, dtype):
    rows = blobs(n, d, 4, seed).astype(dtype)
    start = np.random.default_rng(seed + 1).normal(size=(min(k, n), d)) * 3
    labels, centres = naive.lloyd(rows, start)
    with with_bounds():
        bounded = kmeans(rows, len(start), init=start)
    for fit in (bounded, kmeans(rows, len(start), init=start)):
        assert (fit.labels == labels).all()
        np.testing.assert_allclose(fit.centres, centres, atol=1e-12)


@pytest.mark.parametrize("d", [2, 9])
@pytest.mark.parametrize("apart", [0, 1e7])
def test_taking_up_bounds_during_a_run_changes_nothing(d, apart, monkeypatch):
    rows = blobs(3000, d, 5, spread=1.0) + apart * (np.arange(3000) % 2)[:, None]
    plain = kmeans(rows, 12, init=rows[:12])
    monkeypatch.setattr(exhaustive, "_SMALL_PASS", 0)
    monkeypatch.setattr(exhaustive, "_WORK_PER_MOVE", 1000)
    switched = kmeans(rows, 12, init=rows[:12])
    assert plain.n_iter == switched.n_iter > 10
    assert (plain.centres == switched.centres).all()


@given(seeds, widths)
def test_every_search_breaks_ties_in_decimals_alike(seed, d):
    rng = np.random.default_rng(seed)
    rows, centres = rng.integers(4, size=(300, d)) / 10, rng.integers(4, size=(30, d)) / 10
    assert (tracked(rows, centres) == nearest_centres(rows, centres)).all()


@pytest.mark.parametrize("center", ["mean", "median", "medoid"])
@pytest.mark.parametrize("d", [2, 7])
def test_centres_that_all_start_on_the_middle_row_spread_out(center, d):
    rows = blobs(41, d, 3)
    start = np.tile(np.median(rows, axis=0), (3, 1))
    labels, centres = naive.lloyd(rows, start, center)
    fit = kmeans(rows, 3, init=start, center=center)
    assert (fit.labels == labels).all()
    np.testing.assert_allclose(fit.centres, centres, atol=1e-12)


@pytest.mark.parametrize("center", ["mean", "median", "medoid"])
@pytest.mark.parametrize("d", [2, 7])
def test_weights_equal_repeated_rows_for_every_kind_of_centre(center, d):
    rows = blobs(400, d, 15)
    counts = np.random.default_rng(1).integers(4, size=400)
    start = rows[counts > 0][:15]
    labels, centres = naive.lloyd(np.repeat(rows, counts, axis=0), start, center)
    fit = kmeans(rows, 15, init=start, weights=counts, center=center)
    assert (np.repeat(fit.labels, counts) == labels).all()
    np.testing.assert_allclose(fit.centres, centres, atol=1e-12)
    repeated = kmeans(np.repeat(rows, counts, axis=0), 15, init=start, center=center)
    np.testing.assert_allclose(repeated.centres, centres, atol=1e-12)
    assert (fit.inertia, fit.totss) == pytest.approx((repeated.inertia, repeated.totss))


@given(seeds, st.sampled_from([1, 2, 10]), st.booleans())
def test_medoid_bounds_never_skip_the_medoid(seed, d, whole):
    rows = np.random.default_rng(seed).lognormal(size=(400, d))
    rows = rows.round() if whole else rows
    assert tuple(medoid(rows, None)) == naive.medoid(rows)


@pytest.mark.parametrize(("d", "k"), [(2, 5), (3, 40), (20, 12)])
@pytest.mark.parametrize("stop", [{"tol": 0}, {"tol": 1e-3}, {"tol": 0, "max_iter": 4}])
def test_matches_scikit_learn_from_the_same_centres(d, k, stop):
    rows = blobs(12_000, d, k, spread=1.0)
    peer = PeerKMeans(k, init=rows[:k], n_init=1, **stop).fit(rows)
    fit = kmeans(rows, k, init=rows[:k], **stop)
    assert (fit.labels == peer.labels_).all()
    assert fit.n_iter == peer.n_iter_
    assert fit.inertia == pytest.approx(peer.inertia_)
    assert fit.totss == pytest.approx(((rows - rows.mean(axis=0)) ** 2).sum())


def test_matches_r(four_groups, r_answers):
    r = r_answers["kmeans"]
    fit = kmeans(four_groups, 4, init=four_groups[r["start_rows"]])
    assert fit.labels.tolist() == r["labels"]
    assert fit.sizes.tolist() == r["size"]
    np.testing.assert_allclose(fit.centres, r["centers"])
    np.testing.assert_allclose(fit.withinss, r["withinss"])
    assert (fit.totss, fit.totss - fit.inertia) == pytest.approx((r["totss"], r["betweenss"]))


@pytest.mark.parametrize("d", [3, 24])
def test_threads_dtype_and_memory_order_change_no_bit(d):
    rows = blobs(90_000, d, 20, spread=1.0).astype(np.float32)
    fits = []
    for threads, same in [(1, rows), (2, np.asfortranarray(rows)), (8, rows.astype(float))]:
        with limit_threads(threads):
            fits.append(kmeans(same, 20, max_iter=15))
    for fit in fits[1:]:
        assert (fit.centres == fits[0].centres).all()
        assert (fit.labels == fits[0].labels).all()
        assert fit.inertia == fits[0].inertia


def test_parts_that_lose_their_state_give_the_same_fit():
    rows = blobs(900, 3, 6)
    start = np.r_[rows[:5], [[99, 99, 99]]]
    whole, split = kmeans(rows, 6, init=start), kmeans(SplitRows(rows), 6, init=start)
    assert (whole.labels == split.labels).all()
    assert (split.inertia, split.n_iter) == (pytest.approx(whole.inertia), whole.n_iter)


def test_a_huge_row_that_passes_through_a_cluster_leaves_no_trace():
    rows = column([*np.linspace(0.001, 0.002, 50), 4e14, 6e14, 6.1e14, 1.9e15])
    fit = kmeans(rows, 3, init=column([0, 1e15, 2e15]))
    assert fit.centres[0, 0] == pytest.approx(0.0015, rel=1e-12)


@pytest.mark.parametrize("values", [[3, 3, 3, 8, 8, 8], [0.1, 0.1, 0.1, 0.7, 0.7, 0.7]])
def test_too_few_distinct_rows_stop_at_once(values):
    with pytest.warns(CoveyWarning, match="2 distinct rows"):
        fit = kmeans(column(values), 4)
    assert fit.n_iter <= 4
    assert fit.inertia == pytest.approx(0)


def test_copies_whose_mean_rounds_off_them_stay_where_they_are():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10, 3))[rng.integers(10, size=200)]
    with pytest.warns(CoveyWarning, match="10 distinct rows"):
        fit = kmeans(rows, 20)
    assert fit.n_iter <= 3 and fit.inertia == 0


def test_an_empty_cluster_takes_the_farthest_row():
    fit = kmeans(column([10, 11, 20, 21]), 3, init=column([10.5, 20.5, 1000]))
    assert (fit.labels.tolist(), fit.inertia) == ([2, 0, 1, 1], 0.5)


def test_a_slow_run_ends_with_each_centre_at_its_members_mean():
    rows = column(range(1000))
    fit = kmeans(rows, 2, init=column([0, 1]))
    assert fit.converged
    assert fit.centres[:, 0].tolist() == [rows[fit.labels == c].mean() for c in (0, 1)]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_every_site_of_a_grid_is_found(init):
    sites = 6 * np.indices((6, 6)).reshape(2, -1).T
    rows = (sites[:, None] + [(0, 1), (1, 0), (0, -1), (-1, 0)]).reshape(-1, 2)
    assert {kmeans(rows, 36, init=init, seed=seed).inertia for seed in range(20)} == {144}


def test_a_large_tables_sample_keeps_a_tiny_far_cluster():
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    rows[:5] += 2000
    assert all(sorted(kmeans(rows, 2, seed=seed).sizes)[0] == 5 for seed in range(3))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_sample_keeps_a_small_cluster_that_has_a_rough_centre(weighted):
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    count = 3000 if weighted else 25
    rows[:count] = 200
    weights = np.where(np.arange(len(rows)) < count, 0.005, 1) if weighted else None
    table = LocalRows(rows, weights)
    for seed in range(30):
        sample = draw_sample(table, CentreSpace(), 10, np.random.default_rng(seed))
        assert sample.part.values.max() > 100


@pytest.mark.parametrize("center", ["median", "medoid"])
def test_robust_centres_are_not_spent_on_an_outlier(center):
    rows = column([*np.linspace(0, 1, 50), *np.linspace(5, 6, 50), 80])
    assert sorted(kmeans(rows, 2).sizes) == [1, 100]
    assert sorted(kmeans(rows, 2, center=center).sizes) == [50, 51]


BEST_KNOWN = {
    "iris": [152.348, 78.8514, 57.2285, 46.4462, 39.04, 34.2982, 29.9889, 27.7861, 25.8341],
    "ruspini": [89337.8, 51063.5, 12881.1, 10126.7, 8575.41, 7126.2, 6149.64, 5181.65, 4446.28],
}


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_reaches_the_best_known_sums_of_squares(shared, name):
    rows = pl.read_csv(shared / "tables" / f"{name}.csv").drop("rownames", "Species", strict=False)
    for k, best in enumerate(BEST_KNOWN[name], start=2):
        costs = np.array([kmeans(rows, k, seed=seed).inertia for seed in range(200)])
        # About 3 seeds in 1,000 miss on iris at k=10, and which ones depends on the processor.
        assert np.mean(costs <= best * 1.005) >= 0.98, k


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[1.0], [np.nan]], {}, r"X\[1, 0\] is NaN"),
        ([[1.0], [1e200]], {}, "1e\\+200, past the limit"),
        ([[1e-200], [3e-200]], {}, "3e-200"),
        ([[1.0]], {}, "n_clusters=2 is more than"),
        ([1.0, 2.0], {}, "Expected a 2D array"),
        ([["a"], ["b"]], {}, "only numbers"),
        ([[1.0], [2.0]], {"init": [[1.0]]}, r"init has shape \(1, 1\)"),
        ([[1.0], [2.0]], {"init": "best"}, "not 'best'"),
        ([[1.0], [2.0]], {"center": "mode"}, "not 'mode'"),
        ([[1.0], [2.0]], {"weights": [1, -2]}, "holds -2"),
    ],
)
def test_bad_input_is_quoted(rows, options, message):
    with pytest.raises(CoveyError, match=message):
        kmeans(rows, 2, **options)
