import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from covey import CoveyError, inner_points, outliers
from covey.measures.outliers import outlier_limits
from tests.naive import silhouette as naive
from tests.split_rows import SplitRows


def column(*values):
    return np.array(values, float)[:, None]


def test_inner_points_agree_with_r(four_groups, r_answers):
    inner = inner_points(four_groups, r_answers["kmeans"]["labels"])
    assert np.flatnonzero(inner).tolist() == r_answers["inner_rows"]


@given(st.integers(1, 200), st.integers(1, 20), st.integers(1, 9), st.sampled_from([0.5, 1.2, 3]))
def test_inner_points_agree_with_the_definition(n, columns, k, factor):
    rng = np.random.default_rng([n, columns, k])
    X, labels = rng.normal(size=(n, columns)), rng.integers(-1, k, size=n)
    expected = naive.inner_points(X, labels, factor)
    assert_array_equal(inner_points(X, labels, factor), expected)
    assert_array_equal(inner_points(SplitRows(X), labels, factor), expected)


def test_the_limit_is_included_and_noise_is_never_inner():
    assert inner_points(column(*[0.1, 0.7] * 7), [0] * 14, factor=1).all()
    assert_array_equal(inner_points(column(3, 3, 3, 9), [0, 0, -1, 1]), [True, True, False, True])
    assert not inner_points(column(3, 3), [-1, -1]).any()


def test_given_centres_replace_the_means():
    X, labels = column(0, 1, 8, 20), [5, 5, 5, -1]
    assert_array_equal(inner_points(X, labels), [True, True, False, False])
    assert_array_equal(inner_points(X, labels, centres=[[8]]), [False, False, True, False])


@pytest.mark.parametrize("call", [inner_points, outliers])
def test_a_lossless_shift_changes_nothing(call):
    rng = np.random.default_rng(0)
    X, labels = np.round(rng.standard_t(2, (500, 3)) * 9), rng.integers(3, size=500)
    assert_array_equal(call(X + 1.7e12, labels), call(X, labels))
    assert_array_equal(call((X + 1e6).astype(np.float32), labels), call(X, labels))


@pytest.mark.parametrize("columns", [1, 2, 10, 100])
@pytest.mark.parametrize("planted", [1, 300])
def test_outliers_cannot_mask_each_other(columns, planted):
    X = np.random.default_rng(0).normal(size=(1000, columns))
    X[:planted, 0] += 30
    marks = outliers(X, np.zeros(1000, int))
    assert marks[:planted].all()
    assert marks[planted:].sum() <= 2


@pytest.mark.parametrize("columns", [1, 2, 10])
@pytest.mark.parametrize("size", [3, 5, 10, 40, 1000])
def test_gaussian_clusters_of_any_size_have_few_outliers(columns, size):
    X = np.random.default_rng(0).normal(size=(3000, columns))
    assert outliers(X, np.arange(3000) // size).mean() < (0.05 if size < 10 else 0.01)


def test_each_cluster_sets_its_own_limit():
    tight, loose = np.linspace(-1, 1, 21), np.linspace(-50, 50, 21)
    X, labels = column(*tight, 20, *loose, 20, 1e6), [0] * 22 + [1] * 22 + [-1]
    assert np.flatnonzero(outliers(X, labels)).tolist() == [21]


def test_repeated_values_do_not_make_the_rest_outliers():
    X = column(*[0] * 60, *[1] * 30, *[2] * 9, 50)
    assert np.flatnonzero(outliers(X, [0] * 100)).tolist() == [99]
    assert not outliers(np.ones((9, 2)), [0] * 9).any()
    bits = np.random.default_rng(0).integers(2, size=(500, 4))
    assert not outliers(bits, [0] * 500).any()


def test_bad_input_is_refused():
    for call in (inner_points, outliers):
        with pytest.raises(CoveyError, match=r"factor .* not -1"):
            call(column(0, 1), [0, 0], -1)
    with pytest.raises(CoveyError, match=r"shape \(2, 1\), but there are 1 clusters"):
        inner_points(column(0, 1), [0, 0], centres=[[0], [1]])


def test_outlier_limits_from_a_sample_mark_other_rows():
    sample = np.random.default_rng(0).normal(size=(200, 2)) + 1.7e12
    limits = outlier_limits(sample, np.zeros(200, int), 2)
    rows = np.array([[0, 1], [0, 30], [0, 30], [0, 30], [0, 30]]) + 1.7e12
    marks = limits.mark(rows, np.array([0, 0, 1, -1, -2]))
    assert marks.tolist() == [False, True, False, False, False]
