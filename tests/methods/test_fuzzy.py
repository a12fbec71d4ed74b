import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr

from covey import CoveyError, CoveyWarning, limit_threads
from covey.engines.rows import LocalRows
from covey.methods.fuzzy import fuzzy_cmeans, fuzzy_memberships
from covey.methods.fuzzy.fit import centres_from_memberships, partition_scores
from covey.methods.kmeans.passes import CentreSpace
from tests.naive import fuzzy as naive
from tests.split_rows import SplitRows

may_end_even = pytest.mark.filterwarnings("ignore:Memberships ended near")


def column(*values):
    return np.array(values, float)[:, None]


def groups(n, d=2, k=3):
    """Rows, and a start near their centres."""
    rng = np.random.default_rng([n, d, k])
    centres = 4 * rng.normal(size=(k, d))
    return centres[np.arange(n) % k] + rng.normal(size=(n, d)), centres


def test_a_centre_is_divided_by_its_weight():
    memberships = column(0.2, 0.3, 0.5, 0.4)
    centres = centres_from_memberships(column(-300, -200, 200, 100), np.ones(4), memberships, 2)
    assert_allclose(centres, [[36 / 0.54]])


@pytest.mark.parametrize("init", ["k-means++", "random", [[0.5], [1000]]])
@pytest.mark.parametrize("m", [1.0001, 1 + 1e-15])
def test_m_near_one_is_k_means(m, init):
    fit = fuzzy_cmeans(column(0, 0.1, 0.2, 1, 1.1, 1.2), 2, m=m, init=init)
    assert_allclose(np.sort(fit.centres.ravel()), [0.1, 1.1])
    assert_array_equal(fit.memberships, np.eye(2)[fit.labels])


def test_every_seed_finds_each_pair():
    axes = np.eye(10)
    X = np.vstack([10 * axes + side * np.roll(axes, 1, axis=1) for side in (0.1, -0.1)])
    for seed in range(50):
        fit = fuzzy_cmeans(X, 10, seed=seed)
        assert_array_equal(fit.labels[:10], fit.labels[10:])
        assert fit.objective == pytest.approx(0.19991, abs=1e-5)


def test_partition_coefficient():
    X, centres = column(1 / 3, 1 / (1 + np.sqrt(3 / 7))), column(0, 1)
    assert_allclose(fuzzy_memberships(X, centres, 2), [[0.8, 0.2], [0.3, 0.7]])
    assert partition_scores(LocalRows(X), CentreSpace(), centres, 2.0)[1] == pytest.approx(0.63)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_agrees_with_r(four_groups, r_answers, init):
    centres = fuzzy_cmeans(four_groups, 4, init=init, tol=1e-9).centres
    assert_allclose(sorted(centres.tolist()), sorted(r_answers["fuzzy_centers_m2"]), atol=1e-4)


@pytest.mark.parametrize("m", [1.3, 2, 3])
def test_agrees_with_scikit_fuzzy(m):
    X, start = groups(700, 5, 6)
    first = fuzzy_memberships(X, start, m).T
    centres, memberships, *_, coefficient = skfuzzy.cmeans(X.T, 6, m, 0, 5, init=first)
    fit = fuzzy_cmeans(X, 6, m=m, init=start, max_iter=5, tol=0)
    assert_allclose(fit.centres, centres, atol=1e-11)
    assert_allclose(fit.memberships, memberships.T, atol=1e-11)
    assert fit.partition_coefficient == pytest.approx(coefficient)


@may_end_even
@given(
    n=st.sampled_from([31, 32, 33, 63, 255, 256, 257, 600]),
    d=st.sampled_from([1, 2, 3, 8, 200]),
    k=st.sampled_from([1, 2, 3, 4, 5, 9]),
    m=st.sampled_from([1.2, 1.5, 2, 2.5, 7, 1000]),
)
def test_agrees_with_the_definition(n, d, k, m):
    X, start = groups(n, d, k)
    centres, memberships, _ = naive.cmeans(X, start, m, max_iter=2)
    fit = fuzzy_cmeans(X, k, m=m, init=start, max_iter=2, tol=0)
    assert_allclose(fit.centres, centres, atol=1e-9)
    assert_allclose(fit.memberships, memberships, atol=1e-9)
    assert_array_equal(fit.labels, memberships.argmax(axis=1))
    objective = (memberships**m * naive.squared_distances(X, centres)).sum()
    assert fit.objective == pytest.approx(objective, rel=1e-7)
    assert fit.partition_coefficient == pytest.approx((memberships**2).sum() / n)
    assert fit.partition_entropy == pytest.approx(entr(memberships).sum() / n)


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-9])
def test_stops_as_soon_as_every_membership_has_settled(tol):
    X, start = groups(3000, 2, 7)
    *_, n_iter = naive.cmeans(X, start, 2, 300, tol)
    for rows in (X, SplitRows(X)):
        fit = fuzzy_cmeans(rows, 7, init=start, tol=tol)
        assert (fit.n_iter, fit.converged) == (n_iter, True)
    assert not fuzzy_cmeans(X, 7, init=start, tol=tol, max_iter=n_iter - 1).converged


@pytest.mark.parametrize("m", [1.5, 2])
def test_weights_equal_repeated_rows(m):
    X, start = groups(400)
    counts = np.random.default_rng(0).integers(4, size=400)
    repeated = fuzzy_cmeans(X.repeat(counts, axis=0), 3, m=m, init=start)
    weighted = fuzzy_cmeans(SplitRows(X, counts.astype(float)), 3, m=m, init=start)
    for name in ("centres", "objective", "partition_coefficient", "partition_entropy", "n_iter"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-10)


@pytest.mark.parametrize("m", [1.0001, 2, 50])
def test_rows_on_centres_belong_to_them_alone(m):
    assert_array_equal(
        fuzzy_memberships(column(3, 8), column(3, 8, 8), m), [[1, 0, 0], [0, 0.5, 0.5]]
    )
    fit = fuzzy_cmeans(column(3, 3, 3, 8, 8, 8), 4, m=m)
    assert (set(fit.centres.ravel().round(9)), fit.converged) == ({3, 8}, True)
    assert fit.objective == pytest.approx(0)


@pytest.mark.parametrize("m", [1.5, 2])
@pytest.mark.parametrize(("scale", "shift"), [(1e148, 0), (1e-150, 0), (1, 1.7e12)])
def test_magnitude_does_not_matter(m, scale, shift):
    X, start = (np.round(values * 8) for values in groups(300))
    plain = fuzzy_cmeans(X, 3, m=m, init=start)
    moved = fuzzy_cmeans(X * scale + shift, 3, m=m, init=start * scale + shift)
    assert moved.n_iter == plain.n_iter
    assert_allclose(moved.memberships, plain.memberships, atol=1e-4 if shift else 1e-10)


def test_threads_dtype_and_memory_order_leave_every_bit():
    X = groups(30_000, 8, 9)[0].astype(np.float32)
    results = set()
    for threads, rows in ((1, X), (2, X.astype(float)), (8, np.asfortranarray(X))):
        with limit_threads(threads):
            fit = fuzzy_cmeans(rows, 9, max_iter=3)
        results.add((fit.centres.tobytes(), fit.memberships.tobytes(), fit.objective))
    assert len(results) == 1


def test_even_memberships_are_warned_of():
    X = np.random.default_rng(0).normal(size=(300, 40))
    with pytest.warns(CoveyWarning, match="near 1/3 everywhere"):
        fuzzy_cmeans(X, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 1}, "above 1, not 1"),
        ({"m": np.inf}, "not inf"),
        ({"k": 4}, "n_clusters=4"),
        ({"init": "best"}, "'best'"),
        ({"init": [[0, 1]]}, r"shape \(1, 2\)"),
        ({"tol": -1}, "tol"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(CoveyError, match=message):
        fuzzy_cmeans(column(0, 1, 2), **{"k": 2, **options})


def test_memberships_that_cannot_fit_are_refused():
    with pytest.raises(CoveyError, match="GB of memory"):
        fuzzy_cmeans(np.zeros((10**6, 1)), 10**6)
