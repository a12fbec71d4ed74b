import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.naive_bayes import CategoricalNB

from covey.methods.latent_classes import fit_latent_classes


@pytest.mark.parametrize("kept", [slice(None), slice(1, None)])
def test_classes_match_naive_bayes_with_or_without_an_indicator_for_every_category(kept):
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(3, size=3000), rng.dirichlet(np.ones(3), (3, 12))
    answers = (rng.random((3000, 12, 1)) > chances[truth].cumsum(axis=2)).sum(axis=2)
    indicators = np.eye(3)[answers][:, :, kept]
    X, variables = indicators.reshape(3000, -1) * 0.85, np.arange(12).repeat(indicators.shape[2])
    start = np.where(rng.random(3000) < 0.5, truth, rng.integers(3, size=3000))

    fit = fit_latent_classes(X, start, variables, np.ones(len(variables), bool))
    assert np.mean(fit.labels == CategoricalNB().fit(answers, truth).predict(answers)) > 0.99
    assert np.array_equal((X @ fit.coefficients.T + fit.intercepts).argmax(axis=1), fit.labels)


def test_a_numeric_column_counts_by_its_spread_within_the_classes():
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 2
    noise = rng.normal(0, 100, 600)
    X = np.c_[rng.normal(8 * truth) + 1e6, noise, rng.random(600) < 0.5, np.ones(600)]
    start = np.where(rng.random(600) < 0.5, truth, noise > 0)
    fit = fit_latent_classes(X, start, np.arange(4), np.array([False, False, True, False]))
    assert adjusted_rand_score(truth, fit.labels) == 1
