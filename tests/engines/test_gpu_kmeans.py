import math

import numpy as np
import pytest

import covey
from benchmarks.harness import blobs
from covey.core.errors import CoveyError, CoveyWarning
from covey.methods.kmeans import nearest_centres
from tests.engines.card import DEVICE, MARKS, on_device, sized, torch
from tests.naive import kmeans as naive

pytestmark = MARKS


def on_gpu(k, **options):
    return covey.KMeans(k, engine="gpu", **options)


def nearest(X, centres):
    from covey.engines.gpu.rows import GpuRows

    return nearest_centres(GpuRows(X), centres)


def naive_nearest(X, centres):
    runs = np.array_split(X, len(X) * centres.size // 2**22 + 1)
    return np.concatenate([naive.distances(run, centres).argmin(axis=1) for run in runs])


@pytest.mark.parametrize(
    ("columns", "k", "dtype"),
    [
        (1, 3, "f8"),
        (2, 17, "f4"),
        (16, 32, "f4"),
        (37, 1, "f8"),
        (128, sized(20, 130), "f4"),
        (150, 5, "f8"),
    ],
)
def test_lloyd_matches_the_naive_loop(columns, k, dtype):
    X, _ = blobs(sized(300, 3000), columns, k, separation=4, dtype=np.dtype(dtype))
    labels, centres = naive.lloyd(X, X[:k], max_iter=6)
    fit = on_gpu(k, init=X[:k], max_iter=6).fit(X)
    np.testing.assert_array_equal(fit.labels_, labels)
    np.testing.assert_allclose(fit.cluster_centers_, centres, atol=1e-6 if dtype == "f4" else 1e-13)
    np.testing.assert_array_equal(fit.sizes_, np.bincount(labels, minlength=k))
    published = fit.cluster_centers_.astype(float)
    assert fit.inertia_ == pytest.approx(np.square(X - published[labels]).sum(), rel=1e-12)


@pytest.mark.parametrize(("separation", "columns"), [(0, 24), (10, 24), (10, 160)])
def test_a_long_run_matches_the_local_engine_and_repeats_to_the_bit(separation, columns):
    k = sized(6, 200)
    X, _ = blobs(sized(700, 300_000), sized(columns // 4, columns), k, separation, dtype=np.float64)
    weights = np.random.default_rng(0).exponential(size=len(X))
    options = {"init": X[:k], "max_iter": 25, "tol": 0}
    local = covey.KMeans(k, **options).fit(X, sample_weight=weights)
    one, other = (on_gpu(k, **options).fit(X, sample_weight=weights) for _ in range(2))
    np.testing.assert_array_equal(one.labels_, local.labels_)
    np.testing.assert_array_equal(one.sizes_, local.sizes_)
    np.testing.assert_allclose(one.withinss_, local.withinss_, rtol=1e-10)
    assert one.n_iter_ == local.n_iter_
    assert one.cluster_centers_.tobytes() == other.cluster_centers_.tobytes()
    assert one.withinss_.tobytes() == other.withinss_.tobytes()


def test_rows_notice_a_few_centres_that_jump_among_many_that_creep(monkeypatch):
    from covey.methods.kmeans.gpu.tracker import GpuTracker

    k, rng = sized(80, 520), np.random.default_rng(0)
    monkeypatch.setattr("covey.methods.kmeans.gpu.tracker._LEAST_CENTRES_FOR_FAR_MOVERS", k)
    X, centres = rng.normal(size=(sized(120, 20_000), 8)), rng.normal(size=(k, 8))
    tracker, before = GpuTracker(on_device(X), None), -1
    for jumps in (0, 5, 40, 0, 100, 5):
        centres = centres + rng.normal(size=centres.shape) * 0.01
        centres[rng.integers(k, size=jumps)] += rng.normal(size=(jumps, 8))
        labels = naive_nearest(X, centres)
        assert tracker.assign(centres) == np.count_nonzero(labels != before)
        np.testing.assert_array_equal(tracker.labels.cpu(), before := labels)


def test_a_search_run_ahead_leaves_no_trace():
    from covey.methods.kmeans.gpu.tracker import GpuTracker

    X, _ = blobs(sized(200, 50_000), 3, 4, separation=1)
    tracker, centres = GpuTracker(on_device(X), None), X[:4]
    for nudge in (0, 0, 0.3, 0, 0, 0.3):
        tracker.assign(centres)
        np.testing.assert_array_equal(tracker.labels.cpu(), naive_nearest(X, centres))
        sums = tracker.sums(fresh=False)
        centres = sums[:, :-1] / sums[:, -1:] + nudge


def test_k_means_plus_plus_reaches_every_cluster_that_has_weight(monkeypatch):
    monkeypatch.setattr("covey.methods.kmeans.gpu._LEAST_SAMPLE_VALUES", 0)
    X, truth = blobs(300, 4, 9, separation=1000)
    one, other = (
        on_gpu(8, local_search=False, random_state=1).fit(X, sample_weight=truth > 0).labels_
        for _ in range(2)
    )
    assert len(set(zip(one[truth > 0], truth[truth > 0], strict=True))) == len(set(one)) == 8
    np.testing.assert_array_equal(one, other)


def test_a_default_fit_with_many_centres_finds_every_cluster():
    k = sized(6, 500)
    X, truth = blobs(sized(300, 200_000), sized(4, 96), k, separation=100, dtype=np.float32)
    labels = on_gpu(k, random_state=0).fit(on_device(X)).labels_.tolist()
    assert len(set(zip(labels, truth.tolist(), strict=True))) == len(set(labels)) == k


@pytest.mark.parametrize("columns", [3, 16, 128, 700])
def test_rows_a_hair_from_a_border_get_their_true_centre(columns):
    rng = np.random.default_rng(columns)
    centres, n_rows = rng.normal(size=(sized(20, 300), columns)), sized(128, 4000)
    one, other = centres[rng.integers(len(centres), size=(2, n_rows))]
    hairs = rng.choice([-1, 1], (n_rows, 1)) * 10 ** rng.uniform(-12, -2, (n_rows, 1))
    X = (one + other) / 2 + (one - other) * hairs
    np.testing.assert_array_equal(nearest(X, centres), naive_nearest(X, centres))


def test_a_tie_goes_to_the_lowest_index():
    rng = np.random.default_rng(0)
    X, centres = rng.integers(3, size=(sized(128, 9000), 4)), rng.integers(3, size=(140, 4)) * 1.0
    np.testing.assert_array_equal(nearest(X, centres), naive_nearest(X, centres))


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X * 1e-150,
        lambda X: X * 1e150,
        lambda X: X + 1e9,
        lambda X: X * 0,
        lambda X: X * 10.0 ** np.arange(-12, 12, 4),
        lambda X: X + 1e6 * (np.arange(len(X)) % 2)[:, None],
        lambda X: np.vstack([np.full(6, 1e30), X]),
    ],
    ids=["tiny", "huge", "shifted", "equal", "uneven", "two far groups", "sentinel"],
)
def test_awkward_magnitudes(distort):
    X = distort(np.random.default_rng(0).normal(size=(sized(100, 5000), 6)))
    np.testing.assert_array_equal(nearest(X, X[:9]), naive_nearest(X, X[:9]))


@pytest.mark.parametrize("far", [1e6, 1e14, 1e150])
def test_centres_far_from_every_row(far):
    rng = np.random.default_rng(0)
    X, centres = rng.normal(size=(70, 3)), rng.normal(size=(5, 3))
    for targets in (centres * far, np.vstack([centres[:2] * far, centres])):
        np.testing.assert_array_equal(nearest(X, targets), naive_nearest(X, targets))


@pytest.mark.parametrize("weighted", [False, True])
def test_sums_keep_small_terms_after_huge_ones_leave(weighted):
    from covey.engines.gpu.lists import padded_for_scans
    from covey.engines.gpu.sums import ClusterSums

    rng = np.random.default_rng(0)
    values = rng.uniform(1, 2, (90, 3)) * np.repeat([1e-100, 1, 1e100], 30)[:, None]
    weights = 10 ** rng.uniform(-9, 9, 90) if weighted else np.ones(90)
    labels, held = (
        np.arange(3).repeat(30),
        padded_for_scans(90, 0, torch.int32, torch.device(DEVICE)),
    )
    sums = ClusterSums(on_device(values), on_device(weights) if weighted else None, held, 3)
    sums.update()
    held.copy_(on_device(labels))
    sums.update()
    terms = np.column_stack([values, np.ones(90)]) * weights[:, None]
    expected = [[math.fsum(column) for column in terms[labels == c].T] for c in range(3)]
    np.testing.assert_allclose(sums.sums.cpu(), expected, rtol=1e-15)
    assert sums.moved == 60


@pytest.mark.parametrize(("offset", "dtype"), [(1e6, np.float32), (1.7e12, np.float64)])
def test_an_offset_costs_no_digits(offset, dtype):
    X = (np.array([[0], [1], [2], [10], [11], [12]]) + offset).astype(dtype)
    fit = on_gpu(2, random_state=0).fit(X)
    assert (fit.sizes_.tolist(), fit.inertia_) == ([3, 3], 4)
    np.testing.assert_array_equal(fit.predict(X), fit.labels_)


def test_float32_rows_are_labelled_by_the_published_centres():
    X = (np.random.default_rng(0).normal(size=(sized(600, 100_000), 2)) * 1e-4 + 52).astype("f4")
    fit = on_gpu(5, init=X[:5], max_iter=8).fit(X)
    np.testing.assert_array_equal(fit.labels_, naive_nearest(X, fit.cluster_centers_))


def test_an_empty_cluster_takes_the_farthest_row():
    fit = on_gpu(3, init=[[10.5], [20.5], [1000]]).fit([[10], [11], [20], [21]])
    assert (fit.labels_.tolist(), fit.inertia_) == ([2, 0, 1, 1], 0.5)


def test_too_few_distinct_rows(monkeypatch):
    monkeypatch.setattr("covey.methods.kmeans.gpu._LEAST_SAMPLE_VALUES", 0)
    with pytest.warns(CoveyWarning, match="2 distinct rows"):
        on_gpu(4, random_state=0).fit([[3], [3], [3], [8], [8], [8]])


def test_the_start_finds_a_small_far_cluster_without_copying_the_rows_back(monkeypatch):
    from covey.engines.gpu.rows import GpuPart

    X, truth = blobs(sized(8300, 500_000), 2, 2, separation=100)
    X[:3], truth[:3] = X[:3] + 1e4, 2
    monkeypatch.setattr(GpuPart, "values", property(lambda _: pytest.fail("copied back")))
    labels = on_gpu(3, random_state=0).fit(on_device(X)).labels_
    assert isinstance(labels, torch.Tensor)
    assert len(set(zip(labels.tolist(), truth.tolist(), strict=True))) == len(labels.unique()) == 3


@pytest.mark.parametrize("center", ["mean", "median"])
def test_a_local_fit_predicts_on_the_gpu(center):
    X, _ = blobs(150, 3, 4)
    fit = covey.KMeans(4, center=center, random_state=0).fit(X)
    distances, score, residuals = fit.transform(X), fit.score(X), fit.residuals(X)
    fit.set_params(engine="gpu")
    np.testing.assert_allclose(fit.transform(on_device(X)).cpu(), distances, rtol=1e-14)
    if center == "median":
        with pytest.raises(CoveyError, match="local engine"):
            fit.predict(X)
    else:
        assert fit.score(X) == pytest.approx(score, rel=1e-14)
        np.testing.assert_array_equal(fit.residuals(on_device(X)), residuals)
