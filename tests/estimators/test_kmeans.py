import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from covey import KMeans
from covey.core.errors import CoveyError, CoveyWarning
from tests.naive import kmeans as naive


@pytest.mark.filterwarnings("ignore")
def test_keeps_scikit_learns_contract():
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    excused = dict.fromkeys(checks, "the start is random")
    results = check_estimator(KMeans(3), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(("shift", "dtype"), [(1e6, np.float32), (1.7e12, np.float64)])
def test_rows_far_from_zero_lose_nothing(shift, dtype):
    rows = (np.array([[0], [1], [2], [10], [11], [12]]) + shift).astype(dtype)
    model = KMeans(2, random_state=0).fit(rows)
    assert (model.sizes_.tolist(), model.inertia_, model.totss_) == ([3, 3], 4, 154)
    assert model.cluster_centers_.dtype == dtype
    assert (model.predict(rows) == model.labels_).all()


@pytest.mark.parametrize("options", [{}, {"max_iter": 3}, {"center": "median"}])
@pytest.mark.parametrize(("shift", "spread", "dtype"), [(52, 1e-3, "f4"), (1.7e12, 0.05, "f8")])
def test_every_result_follows_the_published_centres(shift, spread, dtype, options):
    rows = (np.random.default_rng(0).normal(size=(8000, 2)) * spread + shift).astype(dtype)
    model = KMeans(30, random_state=0, **options).fit(rows)
    manhattan = "center" in options
    table = naive.distances(rows, model.cluster_centers_, manhattan)
    assert (model.labels_ == table.argmin(axis=1)).all()
    assert (model.predict(rows) == model.labels_).all()
    assert (model.sizes_ == np.bincount(model.labels_)).all()
    np.testing.assert_allclose(model.transform(rows), table if manhattan else table**0.5, 1e-6)
    squares = naive.distances(rows, model.cluster_centers_)[np.arange(8000), model.labels_]
    assert (model.inertia_, -model.score(rows)) == pytest.approx([squares.sum()] * 2, rel=1e-12)
    assert model.converged_ or "max_iter" in options


@pytest.mark.parametrize(("n_init", "calls"), [(1, 1), (10, 10), ("auto", 10)])
def test_a_function_is_asked_for_each_start_and_the_best_is_kept(four_groups, n_init, calls):
    starts = []

    def draw(X, k, random_state):
        starts.append(X[random_state.choice(len(X), k, replace=False)])
        return starts[-1]

    model = KMeans(7, init=draw, n_init=n_init, random_state=0).fit(four_groups)
    assert len({start.tobytes() for start in starts}) == calls
    assert model.inertia_ == min(KMeans(7, init=s).fit(four_groups).inertia_ for s in starts)


@pytest.mark.parametrize("category", [ConvergenceWarning, CoveyWarning])
def test_too_few_distinct_rows_warn_in_both_libraries_classes(category):
    with pytest.warns(category, match="2 distinct rows"):
        KMeans(3, random_state=0).fit([[0], [0], [1], [1]])


@pytest.mark.parametrize(
    "options", [{"init": [[0]], "n_init": 2}, {"algorithm": "elkan"}], ids=["n_init", "elkan"]
)
def test_an_option_without_effect_warns_as_in_scikit_learn(options):
    with pytest.warns(RuntimeWarning, match=list(options)[-1]):
        KMeans(1, **options).fit([[0], [1]])


@pytest.mark.parametrize(("tol", "reason"), [(0, "no row moved"), (0.01, "within tolerance")])
def test_verbose_prints_each_iteration_and_changes_nothing(capsys, tol, reason):
    rows = np.random.default_rng(0).normal(size=(500, 2))
    quiet = KMeans(5, init=rows[:5], tol=tol).fit(rows)
    assert not capsys.readouterr().out
    model = KMeans(5, init=rows[:5], tol=tol, verbose=1).fit(rows)
    assert (model.cluster_centers_ == quiet.cluster_centers_).all()
    printed = capsys.readouterr().out
    inertias = [float(number) for number in re.findall(r"inertia (\d+\.\d+)", printed)]
    assert len(inertias) == model.n_iter_ and reason in printed
    assert inertias[0] == pytest.approx(naive.distances(rows, rows[:5]).min(axis=1).sum())
    assert inertias == sorted(inertias, reverse=True)


def test_a_start_that_is_already_stable_takes_one_iteration():
    assert KMeans(2, init=[[1], [11]]).fit([[0], [2], [10], [12]]).n_iter_ == 1


def test_a_lossless_shift_changes_nothing():
    rows = np.random.default_rng(0).integers(2**20, size=(3000, 2)) / 1024
    near, far = (KMeans(9, init=x[:9]).fit(x) for x in (rows, rows + 1.7e12))
    assert (near.labels_ == far.labels_).all()
    assert far.inertia_ == pytest.approx(near.inertia_, rel=1e-12)
    assert (far.predict(rows + 1.7e12) == far.labels_).all()


@pytest.mark.parametrize(("center", "metric"), [("mean", "euclidean"), ("median", "cityblock")])
def test_transform_fitted_and_residuals_agree(four_groups, center, metric):
    model = pickle.loads(pickle.dumps(KMeans(4, center=center, random_state=0).fit(four_groups)))
    distances = cdist(four_groups, model.cluster_centers_, metric)
    np.testing.assert_allclose(model.transform(four_groups), distances)
    residuals = model.residuals(four_groups)
    np.testing.assert_allclose(model.fitted(four_groups) + residuals, four_groups, atol=1e-12)
    assert (residuals**2).sum() == pytest.approx(model.inertia_)
    assert model.score(four_groups) == pytest.approx(-model.inertia_)
    assert model.explained_ == pytest.approx(model.betweenss_ / 348)


def test_edited_centres_are_used(four_groups):
    model = KMeans(4, random_state=0).fit(four_groups)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert (model.predict(four_groups) == 3 - model.labels_).all()


def test_works_in_a_pipeline_on_a_frame(four_groups):
    frame = pd.DataFrame(four_groups, columns=["a", "b"])
    steps = make_pipeline(StandardScaler(), KMeans(4, random_state=0)).set_output(
        transform="pandas"
    )
    assert list(steps.fit_transform(frame)) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]
    with pytest.raises(ValueError, match="feature names"):
        steps[-1].predict(frame[["b", "a"]])


@pytest.mark.parametrize("init", ["k-means++", np.eye(4, 2), lambda X, k, random_state: X[:k]])
def test_size_bounds_are_kept_and_predict_repeats_the_labels(four_groups, init):
    rows = four_groups.astype(np.float32)
    model = KMeans(4, init=init, size_min=40, size_max=46, random_state=0).fit(rows)
    assert 40 <= model.sizes_.min() <= model.sizes_.max() <= 46
    assert (np.bincount(model.labels_) == model.sizes_).all()
    assert (model.predict(rows) == model.labels_).all()
    costs = naive.distances(rows, model.cluster_centers_) + model.distance_offsets_
    assert (costs.argmin(axis=1) == model.labels_).all()
    assert np.square(model.residuals(rows)).sum() == pytest.approx(model.inertia_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_min": 50}, "need 200 rows"),
        ({"size_max": 60, "center": "median"}, "center='median'"),
        ({"size_max": 60, "init": "random"}, "init='random'"),
        ({"size_max": 60, "tol": 0.1}, "tol=0.1"),
    ],
)
def test_what_size_bounds_cannot_honour_is_refused(four_groups, options, message):
    with pytest.raises(CoveyError, match=message):
        KMeans(4, **options).fit(four_groups)


def test_a_function_can_give_the_start(four_groups, r_answers):
    model = KMeans(4, init=lambda X, k, random_state: X[::50][:k]).fit(four_groups)
    assert model.labels_.tolist() == r_answers["kmeans"]["labels"]
