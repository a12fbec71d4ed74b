"""Choosing the GPU engine, what it accepts and returns, and streaming."""

import numpy as np
import pytest

import covey
from benchmarks.harness import blobs
from covey.core.errors import CoveyError
from covey.engines.choose import open_rows
from covey.methods.fuzzy import fuzzy_cmeans
from covey.methods.kmeans import kmeans
from tests.engines.card import DEVICE, INTERPRETED, MARKS, on_device, sized, torch

pytestmark = MARKS
needs_card = pytest.mark.skipif(INTERPRETED, reason="needs an NVIDIA GPU")


@pytest.fixture
def indexed(monkeypatch):
    """The shape of each table that the GPU has indexed."""
    from covey.engines.gpu.neighbours import GpuIndex

    shapes, build = [], GpuIndex.__init__

    def record(self, points, *arguments, **options):
        shapes.append(points.shape)
        build(self, points, *arguments, **options)

    monkeypatch.setattr(GpuIndex, "__init__", record)
    return shapes


@needs_card
def test_a_cuda_tensor_selects_the_engine(indexed):
    X = on_device(blobs(500, 40, 3)[0])
    labels = covey.KMeans(3).fit_predict(X)
    assert labels.is_cuda and covey.FuzzyCMeans(3, 1.1).fit(X).memberships_.is_cuda
    assert covey.silhouette_score(X, labels) > 0.1
    covey.HDBSCAN().fit(X)
    assert indexed == [(500, 40)]
    assert isinstance(covey.KMeans(3, engine="local").fit_predict(X), np.ndarray)


@needs_card
def test_running_out_of_memory_is_explained():
    rows = open_rows(on_device([[1.0]]))
    with pytest.raises(CoveyError, match="GPU ran out of memory"):
        rows.gather(lambda part: part.tensor.new_empty(2**40))


@pytest.mark.parametrize(
    ("given", "held"),
    [("float16", "f4"), ("bfloat16", "f4"), ("int32", "f8"), ("bool", "f8"), ("float64", "f8")],
)
def test_tensors_of_any_real_type_and_layout(given, held):
    X = on_device([[0, 0, 1, 1, 1], [1, 1, 0, 0, 0]]).to(getattr(torch, given)).T
    X.requires_grad_(X.is_floating_point())
    fit = covey.KMeans(2, init=X[1:3], engine="gpu").fit(X, sample_weight=on_device([2.0] * 5))
    assert fit.labels_.tolist() == [0, 0, 1, 1, 1]
    assert fit.cluster_centers_.dtype == held


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [3, np.nan]], r"X\[1, 1\] is NaN"),
        ([[1, -np.inf], [3, 4]], r"X\[0, 1\] is -inf"),
        ([[1e200, 1], [3, 4]], "past the limit"),
        ([1.0, 2.0], "Expected a 2D array"),
        (np.empty((0, 2)), "0 sample"),
        ([[1j, 2]], "Complex"),
    ],
)
def test_a_bad_tensor_gets_the_usual_message(values, message):
    with pytest.raises(CoveyError, match=message):
        open_rows(on_device(np.array(values)), engine="gpu")


def test_a_sparse_tensor_is_refused():
    with pytest.raises(CoveyError, match="to_dense"):
        open_rows(torch.eye(3, device=DEVICE).to_sparse(), engine="gpu")


def test_streaming_changes_no_bit(monkeypatch):
    X, _ = blobs(sized(240, 60_000), 4, 3, separation=5, dtype=np.float32)
    X.flags.writeable = False
    monkeypatch.setattr("covey.engines.gpu.rows.PART_BYTES", len(X) * 40)
    results = []
    for free, staying in ((np.inf, [True] * 3), (len(X) * 150, [True, False, False])):
        monkeypatch.setattr("covey.engines.gpu.rows.free_bytes", lambda _, free=free: free)
        rows = open_rows(X, np.linspace(1, 2, len(X)), "gpu")
        hard, soft = kmeans(rows, 3, init=X[:3], max_iter=3), fuzzy_cmeans(rows, 3, max_iter=2)
        assert rows.gather(lambda part: "tensor" in vars(part)) == staying
        results.append([hard.labels, hard.centres, hard.withinss, soft.memberships])
    for resident, streamed in zip(*results, strict=True):
        np.testing.assert_array_equal(resident, streamed)
    local = kmeans(X, 3, weights=np.linspace(1, 2, len(X)), init=X[:3], max_iter=3)
    np.testing.assert_array_equal(hard.labels, local.labels)


def test_measures_without_a_kernel_accept_rows_on_the_card():
    X, labels = blobs(120, 3, 3)
    rows = open_rows(on_device(X), engine="gpu")
    assert covey.hopkins(rows, random_state=0) == covey.hopkins(X, random_state=0)
    assert covey.inner_points(rows, labels).tolist() == covey.inner_points(X, labels).tolist()
    assert covey.choose_k(rows, k_max=5).k == covey.choose_k(X, k_max=5).k


@pytest.mark.parametrize("columns", [3, 40])
@pytest.mark.parametrize(("name", "options"), [("DBSCAN", {"eps": 8}), ("HDBSCAN", {})])
def test_density_estimators_use_the_card_for_wide_tables(name, options, columns, indexed):
    X, _ = blobs(sized(90, 6000), columns, 3, separation=30)
    local, gpu = (getattr(covey, name)(**options, engine=e).fit(X) for e in ("local", "gpu"))
    np.testing.assert_array_equal(gpu.labels_, local.labels_)
    assert indexed == ([X.shape] if columns == 40 else [])


@pytest.mark.parametrize("method", ["kmeans", "fuzzy", "dbscan", "hdbscan"])
def test_analyze_finds_the_same_clusters(method, indexed):
    X, _ = blobs(90, 40, 3, separation=30)
    options = {"method": method, "k": 3} if method in ("kmeans", "fuzzy") else {"method": method}
    local, gpu = (covey.analyze(X, **options, engine=engine) for engine in ("local", "gpu"))
    np.testing.assert_array_equal(gpu.labels, local.labels)
    assert bool(indexed) == ("k" not in options)
