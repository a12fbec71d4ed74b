import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from covey.core.errors import CoveyError
from covey.core.threads import limit_threads
from covey.methods.balanced import bounded_kmeans, nearest_with_offsets
from covey.methods.balanced.assignment import BoundedAssigner
from covey.methods.kmeans import kmeans


def least_cost(rows, centres, least, most):
    """By matching rows to seats: `most` in each cluster, of which `least` must be taken."""
    costs = cdist(rows, centres, "sqeuclidean").repeat(most, axis=1)
    bonus = np.tile(np.arange(most) < least, len(centres)) * (costs.max() + 1) * len(rows)
    return costs[linear_sum_assignment(costs - bonus)].sum()


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 60), st.booleans())
def test_the_assignment_is_optimal_from_any_offsets(seed, k, extra, has_ties):
    rng, n = np.random.default_rng(seed), k + extra
    rows, centres = (rng.normal(size=(count, 3)) * 2 for count in (n, k))
    if has_ties:
        rows, centres = np.sign(rows), np.sign(centres)
    least, most = max(n // k - int(rng.integers(3)), 1), -(-n // k) + int(rng.integers(3))
    assigner = BoundedAssigner(rows, k, (least, most))
    for offsets in (np.zeros(k), rng.normal(size=k) * 20):
        result = assigner.assign(centres, offsets)
        sizes, costs = np.bincount(result.labels, minlength=k), cdist(rows, centres, "sqeuclidean")
        assert least <= sizes.min() and sizes.max() <= most and (sizes == result.sizes).all()
        assert result.cost == pytest.approx(costs[range(n), result.labels].sum(), abs=1e-9)
        assert result.cost == pytest.approx(least_cost(rows, centres, least, most), abs=1e-7)
        priced = costs + result.offsets
        assert (priced[range(n), result.labels] <= priced.min(axis=1) + 1e-9).all()


@pytest.mark.parametrize("bounds", [(100, 100), (90, None), (None, 110), (70, 120)])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_fit_keeps_its_bounds_and_its_offsets_repeat_its_labels(bounds, shift):
    X = np.random.default_rng(0).lognormal(size=(800, 2)) + shift
    fit = bounded_kmeans(X, 8, *bounds, n_init=3)
    assert (bounds[0] or 1) <= fit.sizes.min() and fit.sizes.max() <= (bounds[1] or 800)
    assert np.array_equal(nearest_with_offsets(X, fit.centres, fit.offsets), fit.labels)
    means = [X[fit.labels == cluster].mean(axis=0) for cluster in range(8)]
    assert np.allclose(fit.centres, means, rtol=0, atol=1e-7) and fit.converged
    assert fit.inertia == pytest.approx(np.square(X - fit.centres[fit.labels]).sum())


def test_bounds_that_do_not_bind_give_plain_k_means():
    X = np.random.default_rng(0).random((500, 3))
    fit = bounded_kmeans(X, 4, 2, 400, init=X[:4])
    assert np.array_equal(fit.labels, kmeans(X, 4, init=X[:4]).labels) and not fit.offsets.any()


def test_a_search_through_samples_does_not_depend_on_the_threads():
    X = np.random.default_rng(0).normal(size=(150_000, 2))

    def fit(threads):
        with limit_threads(threads):
            return bounded_kmeans(X, 5, 30_000, 30_000, n_init=4, max_iter=5)

    assert np.array_equal(fit(1).centres, fit(3).centres) and (fit(1).sizes == 30_000).all()


def test_equal_rows_are_split_up():
    fit = bounded_kmeans(np.repeat([[0.0], [9]], [3000, 1000], axis=0), 4, size_max=1000)
    assert fit.sizes.tolist() == [1000] * 4 and fit.inertia == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_min": 4}, "need 12 rows, and there are 10. Lower size_min to 3"),
        ({"size_max": 3}, "hold 9 rows, and there are 10. Raise size_max to 4"),
        ({"size_min": 0.1}, "size_min must be a whole number"),
        ({"size_min": 2, "weights": np.ones(10)}, "sample_weight"),
    ],
)
def test_what_cannot_be_met_is_refused(options, message):
    with pytest.raises(CoveyError, match=message):
        bounded_kmeans(np.arange(10.0)[:, None], 3, **options)
