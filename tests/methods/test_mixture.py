import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from covey.methods.mixture import Axes, fit_mixture, likeliest


@pytest.fixture(scope="module")
def ellipses():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=1500)
    shapes = rng.normal(size=(3, 3, 3)) * 0.6 + np.eye(3)
    X = np.einsum("rc,rcd->rd", rng.normal(size=(1500, 3)), shapes[truth]) + 6 * np.eye(3)[truth]
    return X, truth


@pytest.mark.parametrize(("shared", "kind"), [(True, "tied"), (False, "full")])
def test_a_fit_matches_scikit_learn(ellipses, shared, kind):
    X, truth = ellipses
    fit = fit_mixture(X, truth, shared)
    peer = GaussianMixture(3, covariance_type=kind, means_init=6 * np.eye(3), random_state=0).fit(X)
    assert adjusted_rand_score(fit.labels, peer.predict(X)) > 0.97
    assert fit.score == pytest.approx(-peer.bic(X) / 2 / len(X), abs=0.03)


def test_likeliest_matches_the_densities(ellipses):
    X, truth = ellipses
    mixture = fit_mixture(X, truth).mixture
    rows = np.random.default_rng(1).normal(size=(9000, 3)) * 4
    densities = []
    for weight, mean, whitener in zip(
        mixture.weights, mixture.means, mixture.whiteners, strict=True
    ):
        normal = multivariate_normal(mean, np.linalg.inv(whitener @ whitener.T))
        densities.append(np.log(weight) + normal.logpdf(rows) - normal.logpdf(mean))
    assert np.array_equal(likeliest(rows, mixture), np.argmax(densities, axis=0))


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-150, 0), (1e149, 0), (1, 1.7e9)])
def test_a_lifted_mixture_labels_the_original_columns(ellipses, unit, shift):
    X, truth = ellipses
    X = np.c_[X, np.random.default_rng(2).normal(size=(len(X), 20)) / 10] * unit + shift
    axes = Axes.of(X)
    fit = fit_mixture(axes.scores, truth)
    assert axes.scores.shape[1] == 10
    assert np.array_equal(likeliest(X, axes.lift(fit.mixture)), fit.labels)


def test_equal_rows_and_an_empty_component_stay_finite():
    fit = fit_mixture(np.repeat([[0.0, 1], [5, 1]], 20, axis=0), np.repeat([0, 2], 20))
    assert fit.labels.tolist() == [0] * 20 + [2] * 20
    assert np.isfinite(fit.score)
    assert (fit.mixture.weights > 0).all()
