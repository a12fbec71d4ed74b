import gc
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import covey
from covey.core.errors import CoveyError
from covey.engines.choose import open_rows
from covey.engines.rows import column_range
from covey.methods.kmeans import kmeans, passes
from covey.methods.kmeans.lloyd import LloydSettings, lloyd

da = pytest.importorskip("dask.array", reason="the dask extra is not installed")
dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")
distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
pytestmark = pytest.mark.usefixtures("dask_client")

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(8, 6))[RNG.integers(8, size=12_000)] * 2 + RNG.normal(size=(12_000, 6))
START = np.r_[ROWS[:7], np.full((1, 6), 99)]  # the last one starts empty
PARTITIONINGS = {
    "one": lambda rows: da.from_array(rows, chunks=-1),
    "uneven": lambda rows: da.from_array(rows, chunks=((1, 0, 900, len(rows) - 901), 1)),
    "frame": lambda rows: dd.from_pandas(pd.DataFrame(rows), npartitions=4),
}


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_kmeans_gives_the_local_fit(partitioning):
    lazy, weights = PARTITIONINGS[partitioning](ROWS), np.arange(len(ROWS)) % 3
    local = covey.KMeans(8, init=START).fit(ROWS, sample_weight=weights)
    spread = covey.KMeans(8, init=START).fit(lazy, sample_weight=weights)
    assert isinstance(spread.labels_, da.Array)
    assert (spread.labels_.compute() == local.labels_).all()
    assert spread.inertia_ == pytest.approx(local.inertia_, rel=1e-9)
    assert spread.n_iter_ == local.n_iter_
    np.testing.assert_allclose(spread.transform(lazy).compute(), local.transform(ROWS))


def test_the_default_start_and_search_find_the_local_optimum():
    spread = covey.KMeans(8, random_state=0, engine="dask").fit(ROWS)
    assert spread.inertia_ == pytest.approx(covey.KMeans(8).fit(ROWS).inertia_, rel=1e-4)


def test_rows_that_do_not_fit_are_read_again_for_each_pass(monkeypatch):
    monkeypatch.setattr("covey.engines.dask.rows._memory_limit", lambda: 1000)
    lazy = da.from_array(ROWS, chunks=(5000, -1))
    local, spread = (kmeans(rows, 8, init=START, max_iter=5) for rows in (ROWS, lazy))
    assert (spread.labels.compute() == local.labels).all()


def test_labels_keep_a_persisted_array_alive(dask_client):
    model = covey.KMeans(8, init=START).fit(da.from_array(ROWS, chunks=7000).persist())
    labels = model.labels_
    # A dropped future is released later, on the client's own thread. A leak would never be.
    for _ in range(600):
        gc.collect()
        if len(dask_client.futures) <= 2:
            break
        time.sleep(0.1)
    assert [key[0].partition("-")[0] for key in list(dask_client.futures)] == ["array", "array"]
    assert (labels.compute() == kmeans(ROWS, 8, init=START).labels).all()


def test_passes_over_held_rows_need_no_tasks_and_move_no_rows(dask_client):
    rows = open_rows(da.from_array(ROWS, chunks=(6000, -1)))
    rows.gather(column_range)
    places = dask_client.who_has(distributed.futures_of(rows.parts))
    with distributed.get_task_stream() as stream:
        lloyd(rows, passes.CentreSpace(), ROWS[:8], LloydSettings())
    assert stream.data == []
    assert dask_client.who_has(distributed.futures_of(rows.parts)) == places


def test_a_worker_killed_in_mid_fit_changes_nothing(dask_client):
    rows = open_rows(da.from_array(ROWS, chunks=(2000, -1)))
    gather, tasks = rows.gather, []

    def gather_and_kill(task, *arguments):
        tasks.append(task)
        if len(tasks) == 4:
            holder = next(worker for worker, keys in dask_client.has_what().items() if keys)
            os.kill(dask_client.run(os.getpid)[holder], signal.SIGKILL)
        return gather(task, *arguments)

    rows.gather = gather_and_kill
    local, spread = kmeans(ROWS, 8, init=START), kmeans(rows, 8, init=START)
    assert len(tasks) > 6
    assert (spread.labels.compute() == local.labels).all()
    assert (spread.inertia, spread.n_iter) == (pytest.approx(local.inertia, 1e-9), local.n_iter)
    dask_client.wait_for_workers(2)


def test_fuzzy_cmeans_gives_the_local_fit():
    local = covey.FuzzyCMeans(4, init=ROWS[:4], max_iter=10).fit(ROWS)
    spread = covey.FuzzyCMeans(4, init=ROWS[:4], max_iter=10).fit(PARTITIONINGS["uneven"](ROWS))
    np.testing.assert_allclose(spread.memberships_.compute(), local.memberships_, atol=1e-9)
    assert spread.objective_ == pytest.approx(local.objective_, rel=1e-9)


def skewed_places(count):
    rng = np.random.default_rng(1)
    towns = rng.uniform(-1, 1, (30, 2))[rng.zipf(1.5, count) % 30]
    return towns + rng.standard_t(2, (count, 2)) * 0.02


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (skewed_places(6000), {"eps": 0.006}),
        (skewed_places(6000) * [0.01, 0.01], {"eps": 5e-5, "metric": "haversine"}),
        (RNG.integers(70, size=(3000, 2)), {"eps": 2, "min_samples": 9, "metric": "manhattan"}),
        (RNG.integers(18, size=(3000, 3)).astype(np.float32), {"eps": 1, "min_samples": 4}),
        (skewed_places(1000), {"eps": 1e6}),
        (skewed_places(1000), {"eps": 1e-9}),
    ],
)
def test_dbscan_gives_the_local_labels(rows, options):
    weights = 1 + np.arange(len(rows)) % 2
    local = covey.DBSCAN(**options).fit(rows, sample_weight=weights)
    lazy = da.from_array(rows, chunks=(len(rows) // 6 + 1, -1))
    spread = covey.DBSCAN(**options).fit(lazy, sample_weight=weights)
    assert (spread.labels_.compute() == local.labels_).all()
    assert np.array_equal(spread.core_sample_indices_.compute(), local.core_sample_indices_)
    assert (spread.predict(lazy).compute() == local.labels_).all()


def test_dbscans_cells_are_balanced_on_skewed_rows():
    from covey.methods.dbscan_cells import plan_splits, route

    rows = skewed_places(40_000)
    owned = [own.sum() for _, own in route(plan_splits(rows[::10], 8, 0.002), rows, 0.002)]
    assert (len(owned), sum(owned)) == (8, 40_000)
    assert max(owned) < 1.2 * 5000


@pytest.mark.parametrize("model", [covey.HDBSCAN(20), covey.AgglomerativeClustering(4)])
def test_a_model_fitted_on_a_sample_predicts_lazily(model):
    model.fit(ROWS[:500])
    assert (model.predict(PARTITIONINGS["uneven"](ROWS)).compute() == model.predict(ROWS)).all()


def test_bad_input_gets_a_clear_error():
    frame = pd.DataFrame(ROWS[:9, :2], columns=["a", "b"])
    mixed = dd.from_map(
        lambda names: frame.set_axis(names, axis=1),
        [["a", "b"], ["a", "c"]],
        meta=frame[:0],
        enforce_metadata=False,
    )
    with pytest.raises(CoveyError, match=r"Partition 1 of X has the columns \['a', 'c'\]"):
        covey.KMeans(2).fit(mixed)
    with pytest.raises(CoveyError, match=r"X.partitions\[1\]\[0, 0\] is NaN"):
        covey.KMeans(2).fit(da.from_array(np.array([[1], [2], [np.nan]]), chunks=2))
    with pytest.raises(CoveyError, match="no rows"):
        covey.KMeans(2).fit(dd.from_pandas(frame[:0]))
    with pytest.raises(CoveyError, match="Fit it on a sample"):
        covey.HDBSCAN().fit(da.from_array(ROWS))


def test_a_missing_extra_is_named():
    code = (
        "import sys, covey; sys.modules['dask'] = None; covey.KMeans(1, engine='dask').fit([[1]])"
    )
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "CoveyError: The 'dask' engine needs Covey's dask extra" in failed.stderr
