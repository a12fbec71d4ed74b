import numpy as np
import pytest
from sklearn.decomposition import PCA

from covey.geometry import principal_axes as module
from covey.geometry.principal_axes import principal_axes


def table(n, d):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 3)) * [9, 5, 3] @ rng.normal(size=(3, d)) + rng.normal(size=(n, d))


@pytest.mark.parametrize("largest_exact", [1000, 10])
@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
def test_matches_scikit_learn_signs_included(shape, largest_exact, monkeypatch):
    monkeypatch.setattr(module, "_LARGEST_EXACT", largest_exact)
    X = table(*shape)
    axes, peer = principal_axes(X, 3), PCA(3, svd_solver="full").fit(X)
    assert np.allclose(axes.project(X), peer.transform(X))
    assert np.allclose(axes.variances, peer.explained_variance_)
    assert np.allclose(axes.shares, peer.explained_variance_ratio_)


@pytest.mark.parametrize("unit", [1e-150, 1e149])
def test_extreme_units_change_only_the_deviations(unit):
    X = table(50, 4)
    plain, scaled = principal_axes(X), principal_axes(X * unit)
    assert np.allclose(plain.directions, scaled.directions)
    assert np.allclose(plain.deviations, scaled.deviations / unit)


@pytest.mark.parametrize("shape", [(1, 3), (3, 5), (5, 3)])
def test_equal_rows_have_orthonormal_axes_with_no_variance(shape):
    axes = principal_axes(np.ones(shape), 9)
    assert np.allclose(axes.directions.T @ axes.directions, np.eye(min(shape)))
    assert not axes.deviations.any() and not axes.shares.any()
