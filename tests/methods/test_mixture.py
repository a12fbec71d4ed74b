import numpy as np
import pytest

from covey.core.threads import limit_threads
from covey.geometry.principal_axes import principal_axes
from covey.methods.mixture import Mixture, fit_gaussian_mixture, likeliest
from tests.naive import mixture as naive

pytestmark = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def ellipses(n=700, d=3, k=3):
    rng = np.random.default_rng(d)
    truth = rng.integers(k, size=n)
    shapes = rng.normal(size=(k, d, d)) * 0.3 + np.eye(d)
    X = np.einsum("rc,rcd->rd", rng.normal(size=(n, d)), shapes[truth])
    return X + 2 * rng.normal(size=(k, d))[truth], truth


@pytest.mark.parametrize(("n", "d"), [(60, 1), (128, 3), (257, 4), (700, 9)])
@pytest.mark.parametrize("prior_rows", [0, 7])
def test_matches_the_naive_reference(kind, n, d, prior_rows):
    X, start = ellipses(n, d)
    start[::5] = -1
    fit = fit_gaussian_mixture(X, start, kind, prior_rows=prior_rows, tol=0, max_iter=4)
    means, labels, likelihood = naive.em(X, start, kind, 4, prior_rows=prior_rows)
    assert np.allclose(fit.components.means, means, rtol=0, atol=1e-10)
    assert np.array_equal(fit.labels, labels)
    assert fit.log_likelihood == pytest.approx(likelihood, rel=1e-10)


def test_threads_and_a_large_shift_change_nothing(kind):
    X, start = ellipses(90_000)
    X = np.round(X * 16) / 16

    def fit(rows, threads):
        with limit_threads(threads):
            return fit_gaussian_mixture(rows, start, kind, max_iter=2).components.covariances

    assert np.array_equal(fit(X, 1), fit(X, 3))
    assert np.allclose(fit(X, 1), fit(X + 2.0**32, 1), rtol=1e-5)


def test_distant_clusters_keep_their_small_variances(kind):
    X, start = ellipses()
    near, far = (fit_gaussian_mixture(X + s * start[:, None], start, kind) for s in (1e3, 1e8))
    assert np.allclose(near.components.covariances, far.components.covariances, rtol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-140, 1e140])
def test_a_mixture_of_principal_components_labels_the_original_columns(kind, unit):
    X, start = ellipses(d=12)
    X = (X + 1000) * unit
    axes = principal_axes(X, 5)
    fit = fit_gaussian_mixture(axes.project(X), start, kind, ridge=1e-6 * unit**2)
    assert np.array_equal(likeliest(X, Mixture.of(fit.components, axes)), fit.labels)


def test_equal_rows_and_an_empty_component_stay_finite(kind):
    X, start = np.repeat([[0.0, 1], [5, 1]], 20, axis=0), np.repeat([0, 2], 20)
    fit = fit_gaussian_mixture(X, start, kind)
    assert np.array_equal(fit.labels, start)
    assert np.isfinite(fit.bic) and (Mixture.of(fit.components).weights > 0).all()
