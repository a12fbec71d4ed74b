import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.svm import SVC

from covey import CoveyError, ReducedSVC, limit_threads
from covey.methods.svm.margins import least_margins
from tests.estimators.contract import check_estimator

KERNELS = [{"kernel": "rbf"}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1, "degree": 2}]


def groups(n_classes, n=6000, spread=0.2):
    angles = 2 * np.pi * np.arange(n_classes) / n_classes
    centres = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(n_classes)])
    return make_blobs(n, centers=centres, cluster_std=spread, random_state=0)


def assert_same_svm(rows, classes, weights=None, **settings):
    settings = {"tol": 1e-5, "decision_function_shape": "ovo", **settings}
    model = ReducedSVC(**settings).fit(rows, classes, weights)
    full = SVC(**settings).fit(rows, classes, weights)
    new = rows[::7] * 0.9
    assert_allclose(model.decision_function(new), full.decision_function(new), atol=0.01)
    assert np.mean(model.predict(new) == full.predict(new)) >= 0.998
    assert_array_equal(rows[model.support_], model.support_vectors_)
    assert model.kept_[model.support_].all()
    return model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("refine", [True, False])
def test_keeps_scikit_learns_contract(refine):
    excused = {"check_sample_weight_equivalence_on_dense_data": "SVC's gamma ignores weights"}
    if not refine:
        excused["check_class_weight_classifiers"] = "one pass drops rows whatever their weight"
    results = check_estimator(ReducedSVC(refine=refine), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("settings", KERNELS)
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_margins_are_the_svcs_own(settings, n_classes):
    rows, classes = groups(n_classes, 301, spread=0.6)
    svc = SVC(gamma=0.7, decision_function_shape="ovo", **settings).fit(rows, classes)
    decisions = svc.decision_function(rows).reshape(len(rows), -1) * (1 if n_classes > 2 else -1)
    first, second = np.triu_indices(n_classes, 1)
    signs = (classes[:, None] == first) * 1.0 - (classes[:, None] == second)
    expected = np.where(signs == 0, np.inf, signs * decisions).min(axis=1)
    assert_allclose(least_margins(svc, rows, classes), expected, atol=1e-10)


@pytest.mark.parametrize("settings", KERNELS)
@pytest.mark.parametrize(("n_classes", "spread"), [(2, 0.4), (5, 0.2)])
def test_gives_the_full_svm_from_few_rows(settings, n_classes, spread):
    model = assert_same_svm(*groups(n_classes, spread=spread), **settings)
    assert model.kept_.mean() < 0.2


def test_no_left_out_row_violates_the_margin():
    rows, classes = make_moons(8000, noise=0.15, random_state=0)
    for start in ("outer", "random"):
        model = ReducedSVC(start=start).fit(rows, classes)
        margins = model.decision_function(rows) * (2 * classes - 1)
        assert model.kept_.mean() < 0.2
        assert margins[~model.kept_].min() >= 1 - model.tol


@pytest.mark.parametrize("class_weight", [None, "balanced", {"rare": 50, "single": 0.5}])
def test_rare_classes_and_weights(class_weight):
    rows, classes = groups(3)
    names = classes.astype(str)
    rows[:3], names[:3], names[3] = rows[:3] / 10 + 2, "rare", "single"
    rows[3] = -2
    weights = np.random.default_rng(0).uniform(0.5, 2, len(rows))
    model = assert_same_svm(rows, names, weights, class_weight=class_weight)
    assert model.kept_.mean() < 0.2
    assert list(model.classes_) == ["0", "1", "2", "rare", "single"]


def test_rows_without_weight_are_never_kept():
    rows, classes = groups(3, 9000)
    weights = (classes != 1) * (np.arange(len(rows)) % 9 > 0) * 1.0
    model = ReducedSVC(gamma=1).fit(rows, classes, weights)
    full = SVC(gamma=1).fit(rows[weights > 0], classes[weights > 0])
    assert not model.kept_[weights == 0].any()
    assert_array_equal(rows[model.support_], model.support_vectors_)
    assert_allclose(model.decision_function(rows), full.decision_function(rows), atol=0.02)


def test_copies_of_a_few_rows():
    rows, classes = groups(2, 12, spread=0.5)
    assert_same_svm(rows.repeat(400, axis=0), classes.repeat(400))


@pytest.mark.parametrize(
    ("n", "spread", "kernel"), [(300, 0.2, "rbf"), (4000, 1.5, "rbf"), (4000, 0.2, "sigmoid")]
)
def test_one_plain_fit_where_rounds_would_not_pay_or_not_agree(n, spread, kernel):
    assert assert_same_svm(*groups(2, n, spread), kernel=kernel, tol=1e-3).kept_.all()


def test_one_pass_keeps_the_outer_rows_and_the_gamma_of_all():
    rows, classes = groups(2, 600)
    classes[:4] = 2
    model = ReducedSVC(refine=False, n_clusters=1).fit(rows, classes)
    for each in (0, 1):
        members = rows[classes == each]
        distances = np.linalg.norm(members - members.mean(axis=0), axis=1)
        assert_array_equal(model.kept_[classes == each], distances > 1.2 * distances.mean())
    assert model.kept_[:4].all()
    assert (model.n_rounds_, model.svc_.gamma) == (1, pytest.approx(1 / (3 * rows.var())))
    at_random = ReducedSVC(refine=False, n_clusters=1, start="random").fit(rows, classes)
    assert at_random.kept_.sum() == model.kept_.sum() > (at_random.kept_ & model.kept_).sum()


def test_thread_count_leaves_every_bit():
    rows, classes = groups(3, 20_000, spread=0.3)
    results = set()
    for threads in (1, 8):
        with limit_threads(threads):
            results.add(ReducedSVC().fit(rows, classes).dual_coef_.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("settings", "classes", "message"),
    [
        ({"kernel": "precomputed"}, [0, 1], "'precomputed'"),
        ({"gamma": "big"}, [0, 1], "'big'"),
        ({"C": 0}, [0, 1], "'C' .* Got 0"),
        ({"kernel": "poly", "coef0": "one"}, [0, 1], "'coef0' .* Got 'one'"),
        ({"start": "inner"}, [0, 1], "'inner'"),
        ({}, [1, 1], r"one class .* \[1\]"),
        ({}, [0, 1, 1], "3 labels"),
    ],
)
def test_bad_input_is_refused(settings, classes, message):
    with pytest.raises(CoveyError, match=message):
        ReducedSVC(**settings).fit([[0], [1]], classes)


@pytest.mark.parametrize("classes", [2, 3])
def test_predicting_in_blocks_changes_nothing(classes, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(90, 3))
    model = ReducedSVC().fit(rows, np.arange(90) % classes)
    monkeypatch.setattr("covey.estimators.reduced_svc._BLOCK_WORK", 60_000)
    assert np.array_equal(model.predict(rows), model.svc_.predict(rows))
    assert np.array_equal(model.decision_function(rows), model.svc_.decision_function(rows))


@pytest.mark.parametrize(
    "option",
    [{"shrinking": "no"}, {"break_ties": None}, {"verbose": -1}, {"C": 0}, {"tol": -1}],
)
def test_what_svc_refuses_is_refused(option):
    for classifier in (SVC, ReducedSVC):
        with pytest.raises(ValueError, match=next(iter(option))):
            classifier(**option).fit([[0.0], [1.0]], [0, 1])
