import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from covey import CoveyError, limit_threads, silhouette_samples, silhouette_score
from covey.core.checks import check_labels
from covey.geometry.metrics import embed
from covey.geometry.tiles import TILE
from covey.measures.members import Members
from covey.measures.silhouette import measure_silhouette, plans
from tests.naive import silhouette as naive
from tests.split_rows import SplitRows

METRICS = ["euclidean", "manhattan", "cosine", "haversine"]


def column(*values):
    return np.array(values, float)[:, None]


def groups(n, d=2, k=4, separation=3.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    return rng.normal(size=(n, d)) + separation * rng.normal(size=(k, d))[labels], labels


def places(n, k):
    rng = np.random.default_rng(0)
    return rng.uniform([-1.57, -3.14], [1.57, 3.14], (n, 2)), rng.integers(k, size=n)


def test_noise_is_no_cluster_unless_asked():
    X, labels = column(0, 1, 10, 11, -50, 60), [0, 0, 1, 1, -1, -1]
    result = measure_silhouette(X, labels)
    assert result.score == pytest.approx(0.899749, abs=1e-6)
    assert (result.covered, result.error, result.exact) == (4 / 6, 0, True)
    assert_array_equal(result.rows, [0, 1, 2, 3])
    assert_array_equal(silhouette_samples(X, labels), [*result.values, 0, 0])
    assert silhouette_score(X, labels, noise_label=None) == pytest.approx(0.418015, abs=1e-6)


def test_a_row_alone_scores_zero():
    assert_allclose(silhouette_samples(column(0, 2, 10), [0, 0, 1]), [0.8, 0.75, 0])
    assert_array_equal(silhouette_samples(column(0, 2, 10), [0, 1, 2]), 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_diagonal_may_hold_the_rounding_errors_of_float32(dtype):
    matrix, labels = naive.distance_matrix(column(0, 0.2, 1), "euclidean").astype(dtype), [0, 0, 1]
    matrix[0, 0] = 10 * np.finfo(np.float32).eps
    assert_allclose(silhouette_samples(matrix, labels, "precomputed"), [0.8, 0.75, 0], atol=1e-5)
    matrix[0, 0] *= 100
    with pytest.raises(CoveyError, match="fill_diagonal"):
        silhouette_samples(matrix, labels, "precomputed")


def test_equal_rows_score_zero():
    assert_array_equal(silhouette_samples(np.ones((40, 3)), np.arange(40) % 2), 0)


def test_agrees_with_r(four_groups, r_answers):
    values = silhouette_samples(four_groups, r_answers["kmeans"]["labels"])
    assert_allclose(values, r_answers["silhouette"], atol=1e-12)


@pytest.mark.parametrize("metric", [*METRICS, "l1"])
@pytest.mark.parametrize("k", [2, 7, 400])
def test_agrees_with_scikit_learn_across_blocks(metric, k):
    X, labels = places(1100, k) if metric == "haversine" else groups(1100, 5, k)
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    assert_allclose(silhouette_samples(X, labels, metric), expected, atol=1e-10)


@pytest.mark.parametrize("sizes", [[32, 32, 64], [1, 100, 31, 2, 66], [1] * 70 + [3] * 20])
def test_a_slow_metric_measures_most_pairs_once_wherever_clusters_end(sizes):
    rng, calls = np.random.default_rng(0), []
    labels = rng.permutation(np.repeat(np.arange(len(sizes) + 1) - 1, [9, *sizes]))
    X = rng.normal(size=(len(labels), 2))

    def metric(a, b):
        calls.append(None)
        return abs(a[0] - b[0]) + abs(a[1] - b[1])

    expected = naive.silhouettes(X, labels, "manhattan")
    assert_allclose(silhouette_samples(X, labels, metric), expected, atol=1e-12)
    assert len(calls) < 0.65 * sum(sizes) ** 2


@given(
    sizes=st.lists(st.sampled_from([1, 2, 3, 7, 8, 9, 15, 16, 17, 32, 33]), min_size=3, max_size=7),
    columns=st.sampled_from([2, 3, 9, 300]),
    metric=st.sampled_from(METRICS),
)
def test_agrees_with_the_definition_around_tile_bounds(sizes, columns, metric):
    rng = np.random.default_rng(sizes)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)) - 1, sizes))
    X = rng.uniform(-1.5, 1.5, (len(labels), 2 if metric == "haversine" else columns))
    expected = naive.silhouettes(X, labels, metric)
    assert_allclose(silhouette_samples(X, labels, metric), expected, atol=1e-9)
    matrix = naive.distance_matrix(X, metric)
    assert_allclose(silhouette_samples(matrix, labels, "precomputed"), expected, atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1.7e12,
        lambda X: (X + 1e6).astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X * 2.0**490,
        lambda X: X * 2.0**-500,
        np.asfortranarray,
    ],
)
def test_lossless_changes_leave_every_bit(change):
    X, labels = groups(300)
    X = np.round(X * 8)
    assert_array_equal(silhouette_samples(change(X), labels), silhouette_samples(X, labels))


@pytest.mark.parametrize(("k", "sample_size"), [(4, None), (12, None), (4, 100)])
def test_thread_count_leaves_every_bit(k, sample_size):
    X, labels = groups(5000, k=k)
    options = {"sample_size": sample_size, "random_state": 0}
    results = []
    for threads in (1, 2, 8):
        with limit_threads(threads):
            values = silhouette_samples(X, labels, **options)
            results.append((values.tobytes(), silhouette_score(X, labels, **options)))
    assert len(set(results)) == 1


def assert_shortcut_is_exact(monkeypatch, X, labels, metric):
    with monkeypatch.context() as patch:
        patch.setattr(plans, "_LEAST_ROWS_TO_PLAN", np.inf)
        expected = silhouette_samples(X, labels, metric)
    members = Members.of(*check_labels(labels, len(X)))
    plan = plans.plan_exact(embed(X[members.positions], metric), members, metric)
    assert plan.distances < len(X) ** 2 / 2
    assert_allclose(silhouette_samples(X, labels, metric), expected, atol=1e-13)


@pytest.mark.parametrize(("columns", "k"), [(1, 24), (2, 24), (30, 24), (2, 500)])
@pytest.mark.parametrize("kind", ["normal", "heavy tails", "copies", "far", "huge", "tiny"])
def test_ruling_out_clusters_loses_none_that_is_nearest(monkeypatch, columns, k, kind):
    X, labels = groups(4000, columns, k, separation=k / 8 if columns < 30 else 0.5)
    if kind == "heavy tails":
        X += np.random.default_rng(0).standard_t(4, X.shape) * (labels[:, None] % 3)
        X += 4 * labels[:, None]
    if kind == "copies":
        X[labels < 6], labels[:3] = labels[labels < 6, None] // 2, k
    X = {"far": X + 1e13, "huge": X * 1e147, "tiny": X * 1e-150}.get(kind, X)
    assert_shortcut_is_exact(monkeypatch, X, labels, "euclidean")


@pytest.mark.parametrize("metric", ["manhattan", "haversine"])
@pytest.mark.parametrize("cell", [0.1, 0.5])
def test_far_clusters_on_a_map_are_passed_over(monkeypatch, metric, cell):
    X, _ = places(4003, 1)
    assert_shortcut_is_exact(monkeypatch, X, np.round(X / cell) @ [1000, 2], metric)


def test_very_many_clusters_are_measured_exactly_rather_than_sampled():
    X, _ = places(9000, 1)
    assert measure_silhouette(X, np.round(X * 4) @ [1000, 2], sample_size=500).exact


def test_labels_may_be_text():
    X, labels = groups(50, k=3)
    names = np.array(["b", "none", "a"])[labels]
    expected = silhouette_samples(X, np.where(labels == 1, -1, labels))
    assert_allclose(silhouette_samples(X, names, noise_label="none"), expected)


def test_memory_is_linear_with_very_many_clusters():
    X, labels = groups(6000, k=3000)
    silhouette_samples(X, labels)  # loads the kernels
    tracemalloc.start()
    with limit_threads(1):  # each thread has scratch of its own
        silhouette_samples(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 136 * len(X) + 8 * 3000 * TILE  # the rows, and a tile of bounds per cluster


def test_a_sample_draws_from_every_cluster_and_weighs_each_by_its_size():
    X, labels = groups(9000, separation=8)
    labels[:3], labels[3], labels[4:500] = 4, 5, -1
    exact = measure_silhouette(X, labels)
    result = measure_silhouette(X, labels, sample_size=500, random_state=0)
    assert not result.exact
    assert set(labels[result.rows]) == set(range(6))
    assert 480 < len(result.rows) < 520
    assert_allclose(result.values, silhouette_samples(X, labels)[result.rows], atol=0.05)
    assert_allclose(result.cluster_scores, exact.cluster_scores, atol=0.1)
    assert abs(result.score - exact.score) < 3 * result.error < 0.05


@pytest.mark.parametrize("shape", ["blobs", "heavy tails", "no structure"])
def test_the_error_of_a_sample_is_honest(shape):
    X, labels = groups(9000, *((40, 12, 0.05) if shape == "no structure" else (2, 4, 3)))
    if shape == "heavy tails":
        X *= np.random.default_rng(0).lognormal(size=(len(X), 1))
    exact = silhouette_score(X, labels)
    results = [measure_silhouette(X, labels, sample_size=400, random_state=s) for s in range(30)]
    misses = np.array([(result.score - exact) / result.error for result in results])
    assert 0.4 < np.sqrt(np.mean(misses**2)) < 1.4


def test_a_large_sample_size_gives_the_exact_score():
    X, labels = groups(300)
    result = measure_silhouette(X, labels, sample_size=1000)
    assert (result.exact, result.score) == (True, silhouette_score(X, labels))


@pytest.mark.parametrize("metric", METRICS)
def test_estimates_for_every_row_are_close(metric):
    X, labels = groups(2500)
    labels[:5], labels[5] = -1, 4
    X /= 10
    estimates = silhouette_samples(X, labels, metric, sample_size=1000, random_state=0)
    errors = np.abs(estimates - silhouette_samples(X, labels, metric))
    assert_array_equal(estimates[:6], 0)
    assert 0 < errors.mean() < 0.04


def test_samples_are_the_same_from_a_matrix_and_from_parts():
    X, labels = groups(700)
    options = {"sample_size": 50, "random_state": 0}
    matrix = naive.distance_matrix(X, "euclidean")
    for call in (silhouette_samples, silhouette_score):
        expected = call(X, labels, **options)
        assert_allclose(call(matrix, labels, "precomputed", **options), expected, atol=1e-12)
        assert_allclose(call(SplitRows(X), labels, **options), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        (column(0, 1, 2), [0, 0, 0], {}, "at least 2 clusters, but labels has 1"),
        (column(0, 1, 2), [0, 0, -1], {}, "1 besides noise"),
        (column(0, 1, 2), [0, 1], {}, "there are 3 rows"),
        (column(0, 1, np.nan), [0, 1, 1], {}, r"X\[2, 0\] is NaN"),
        (column(0, 1, 2), [0, 1, 1], {"metric": "nearness"}, "'nearness'"),
        (column(0, 1, 2), [0, 1, 1], {"sample_size": 0}, "sample_size .* not 0"),
        (np.eye(3), [0, 1, 1], {"metric": "precomputed"}, r"X\[0, 0\] is 1"),
        ([[50, 10], [51, 10], [0, 0]], [0, 0, 1], {"metric": "haversine"}, "degrees"),
    ],
)
def test_bad_input_is_refused(X, labels, options, message):
    for call in (silhouette_samples, silhouette_score):
        with pytest.raises(CoveyError, match=message):
            call(X, labels, **options)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine"])
def test_passing_over_far_clusters_changes_no_estimate(metric, monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.r_[np.zeros(20_000, int), np.arange(1500) % 300 - 1]
    X = rng.random((300, 2))[labels] + rng.normal(size=(len(labels), 2)) * 0.01
    options = {"sample_size": 100, "random_state": 0}
    passing_over = silhouette_samples(X, labels, metric, **options)
    monkeypatch.setattr("covey.measures.silhouette.score._MANY_CLUSTERS", 10**9)
    assert passing_over == pytest.approx(silhouette_samples(X, labels, metric, **options))
