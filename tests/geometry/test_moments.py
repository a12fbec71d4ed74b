import numpy as np
import pytest

from covey.geometry.moments import cluster_moments, own_centre_distances


@pytest.mark.parametrize("n", [200, 100_000])
@pytest.mark.parametrize("unit", [1, 1e-170, 1e149])
def test_weighted_moments_equal_those_of_repeated_rows(n, unit):
    rng = np.random.default_rng(0)
    X, labels, counts = rng.normal(size=(n, 3)), rng.integers(-1, 3, n), rng.integers(3, size=n)
    X[::7, 1] = np.nan
    moments = cluster_moments(X * unit, labels, 4, counts.astype(float))
    X, labels = X.repeat(counts, axis=0), labels.repeat(counts)
    for cluster in range(3):
        rows = X[labels == cluster]
        assert np.array_equal(moments.sizes[cluster], np.isfinite(rows).sum(axis=0))
        assert np.allclose(moments.means[cluster] / unit, np.nanmean(rows, axis=0))
        assert np.allclose(moments.deviations()[cluster] / unit, np.nanstd(rows, axis=0, ddof=1))
    assert not np.any([field[3] for field in moments])
    assert np.allclose(moments.pooled().deviations(0) / unit, np.nanstd(X[labels >= 0], axis=0))


def test_a_constant_column_has_no_variance_and_a_shift_changes_none():
    labels = np.arange(300_000) % 2
    assert cluster_moments(np.full(len(labels), 0.1), labels, 2).pooled()[1:] == (0.1, 0)
    shifted = cluster_moments(np.arange(6) + 1.7e12, labels[:6], 2)
    assert shifted.deviations().tolist() == pytest.approx([2, 2])
    assert cluster_moments(np.empty(0), labels[:0], 2).sizes.tolist() == [0, 0]


def test_distances_are_to_a_rows_own_centre():
    X, centres = np.array([[3.0, 4], [3, 4], [3, 4]]), np.array([[0.0, 0], [3, 3]])
    assert own_centre_distances(X, np.array([0, 1, -1]), centres).tolist() == [5, 1, 0]
