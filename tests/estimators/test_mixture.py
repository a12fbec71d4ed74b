import numpy as np
import pytest
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from covey import CoveyError, GaussianMixture

ATTRIBUTES = "weights_ means_ covariances_ precisions_ precisions_cholesky_ lower_bound_ n_iter_"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return rng.normal(size=(500, 5)) + 2 * rng.normal(size=(3, 5))[rng.integers(3, size=500)]


def assert_same(ours, theirs, rows):
    for name in ATTRIBUTES.split():
        assert np.allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7), name
    for name in ("predict", "predict_proba", "score_samples", "bic", "aic"):
        assert np.allclose(getattr(ours, name)(rows), getattr(theirs, name)(rows)), name


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random", "random_from_data"])
def test_gives_scikit_learns_answer_from_the_same_seed(rows, kind, init):
    options = {"covariance_type": kind, "init_params": init, "random_state": 1}
    ours, theirs = (c(3, **options).fit(rows) for c in (GaussianMixture, mixture.GaussianMixture))
    if kind == "tied" and init in ("k-means++", "random_from_data"):
        # scikit-learn starts these from a covariance about 0, which is so wide that EM stalls.
        assert ours.score(rows) > theirs.score(rows) + 0.1
    else:
        assert_same(ours, theirs, rows)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("k", [1, 4, 9])
def test_each_of_several_starts_draws_as_scikit_learn_does(rows, k, dtype):
    states = np.random.RandomState(k), np.random.RandomState(k)
    ours, theirs = (
        c(k, n_init=3, max_iter=0, random_state=state).fit(rows.astype(dtype))
        for c, state in zip((GaussianMixture, mixture.GaussianMixture), states, strict=True)
    )
    assert np.allclose(ours.means_, theirs.means_, atol=1e-5)
    assert states[0].uniform() == states[1].uniform()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("given", ["means", "precisions", "weights means precisions"])
def test_given_parameters_and_a_warm_start_follow_scikit_learn(rows, kind, given):
    first = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows[:60])
    options = {f"{name}_init": getattr(first, f"{name}_") for name in given.split()}
    options |= {"covariance_type": kind, "max_iter": 2, "warm_start": True, "random_state": 0}
    models = (c(3, **options) for c in (GaussianMixture, mixture.GaussianMixture))
    assert_same(*(model.fit(rows).fit(rows) for model in models), rows)


def test_attributes_set_by_hand_predict(rows):
    fitted, copy = GaussianMixture(3, random_state=0).fit(rows), GaussianMixture(3)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(copy, name, getattr(fitted, name))
    assert np.array_equal(copy.predict(rows), fitted.predict(rows))


def test_a_row_whose_distances_overflow_still_gets_probabilities(rows):
    model = GaussianMixture(3, reg_covar=0, random_state=0).fit(rows * 1e-9)
    assert model.predict_proba(np.full((1, 5), 1e150)).sum() == pytest.approx(1)


def test_warnings_and_refusals_name_the_cause(rows):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        GaussianMixture(3, max_iter=1).fit(rows)
    with pytest.raises(CoveyError, match="reg_covar"):
        GaussianMixture(reg_covar=0).fit(np.ones((5, 2)))
    with pytest.raises(CoveyError, match=r"means_init must have the shape \(3, 5\)"):
        GaussianMixture(3, means_init=rows[:2]).fit(rows)
    with pytest.raises(CoveyError, match=r"'covariance_type' .* Got 'round'"):
        GaussianMixture(covariance_type="round").fit(rows)


@pytest.mark.filterwarnings("ignore")
def test_keeps_the_estimator_contract():
    check_estimator(GaussianMixture())
