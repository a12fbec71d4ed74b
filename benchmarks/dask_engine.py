"""Two single-threaded workers share two cores with the scheduler and the client. k-means starts
from the same centres, on rows that the workers already hold, and the final centres must match. Only
Covey's time per iteration includes a share of the fit's fixed costs. In the last table, the workers
have 1.2 GB of memory in all.
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
from distributed import Client, LocalCluster, get_client

import covey
from benchmarks.harness import best_time, blobs, header, real_rows, row, run_alone, seconds

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
WORKER_LIMIT = 600e6
BLOCKS, FILES, BLOCK_ROWS = 150, 42, 256_000


def cluster(**options):
    return LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK, **options)


def spread(rows, parts=2):
    blocks = np.array_split(rows, parts)
    held = zip(get_client().scatter(blocks, hash=False), blocks, strict=True)
    return da.concatenate([da.from_delayed(future, b.shape, b.dtype) for future, b in held])


def fit(rows, start, iterations):
    return covey.KMeans(len(start), init=start, max_iter=iterations, tol=0).fit(rows)


def per_iteration(train, expected):
    """`train(iterations)` gives a peer's centres."""
    train(1)
    short, _ = best_time(lambda: train(2), budget=0)
    long, centres = best_time(lambda: train(10), budget=0)
    np.testing.assert_allclose(centres, expected, atol=1e-4)
    return (long - short) / 8


def time_dask_ml(lazy, start, expected):
    from dask_ml.cluster import KMeans

    def train(iterations):
        return KMeans(len(start), init=start, max_iter=iterations, tol=0).fit(lazy).cluster_centers_

    return per_iteration(train, expected)


def time_spark(rows, start, expected):
    from pyspark import SparkConf, SparkContext
    from pyspark.mllib.clustering import KMeans, KMeansModel

    settings = {"driver.host": "127.0.0.1", "driver.memory": "6g", "ui.enabled": "false"}
    conf = SparkConf().setAll([(f"spark.{name}", value) for name, value in settings.items()])
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    with SparkContext("local[2]", conf=conf) as spark:
        spark.setLogLevel("ERROR")
        held = spark.parallelize(np.array_split(rows, 2), 2).flatMap(list).cache()
        options = {"initialModel": KMeansModel(list(start)), "epsilon": 0.0}
        return per_iteration(
            lambda n: KMeans.train(held, len(start), n, **options).centers, expected
        )


def beside_the_local_engine():
    header("job", "time on Dask", "times as long as locally")
    for n, d, k in [(1_000_000, 16, 32), (8_000_000, 16, 32)]:
        rows, _ = blobs(n, d, k, separation=3)
        lazy, start = spread(rows), rows[:k]
        fit(rows[:9999], start, 3), fit(spread(rows[:9999]), start, 3)
        here, local = best_time(partial(fit, rows, start, 30), 3)
        there, model = best_time(partial(fit, lazy, start, 30), 3)
        assert abs(model.inertia_ / local.inertia_ - 1) < 1e-9
        row(f"k-means, {n:,} x {d}, k={k}", seconds(there), f"{there / here:.1f}x")

    places = real_rows("uk_road_accidents")
    lazy, model = spread(places, 4), covey.DBSCAN(0.002)
    model.fit(places), model.fit(lazy)
    here, local = best_time(lambda: model.fit_predict(places))
    there, labels = best_time(lambda: model.fit_predict(lazy).compute())
    assert (labels == local).all()
    row("DBSCAN, uk_road_accidents", seconds(there), f"{there / here:.1f}x")


def beside_peers():
    rows, _ = blobs(1_000_000, 16, 64, separation=3)
    lazy, start = spread(rows), rows[:64]
    ours = best_time(lambda: fit(lazy, start, 30), 3)[0] / 30
    expected = fit(rows, start, 10).cluster_centers_
    header("1,000,000 x 16, k=64", "per iteration", "ratio")
    row("Covey on Dask", seconds(ours), "")
    if find_spec("dask_ml"):
        theirs = time_dask_ml(lazy, start, expected)
        row("dask-ml", seconds(theirs), f"{theirs / ours:.1f}x")
    if find_spec("pyspark") and shutil.which("java"):
        theirs = time_spark(rows, start, expected)
        row("Spark MLlib", seconds(theirs), f"{theirs / ours:.1f}x")


def generated_block(block_id):
    rows = np.random.default_rng(block_id).random((BLOCK_ROWS, 16))
    rows[:, 0] += np.arange(BLOCK_ROWS) % 8 * 10
    return rows


def fit_more_than_memory():
    chunks = ((BLOCK_ROWS,) * BLOCKS, (16,))
    rows = da.map_blocks(generated_block, chunks=chunks, dtype=float, meta=np.empty((0, 0)))
    with cluster(memory_limit=WORKER_LIMIT) as workers, Client(workers):
        model = covey.KMeans(8, random_state=0).fit(rows)
        assert (da.bincount(model.labels_, minlength=8).compute() == len(rows) // 8).all()


def analyze_more_than_memory():
    """The command's seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder, cluster(memory_limit=WORKER_LIMIT) as workers:
        parts, out = Path(folder, "parts"), Path(folder, "out")
        parts.mkdir()
        rows = pl.DataFrame(generated_block(0).round(2))
        rows.write_parquet(parts / "0.parquet")
        for number in range(1, FILES):
            (parts / f"{number}.parquet").hardlink_to(parts / "0.parquet")
        rows[:8].write_parquet(start := Path(folder, "start.parquet"))
        line = f"analyze {parts} --init {start} --scale none --out {out} --engine dask"
        words = [*line.split(), "--scheduler", workers.scheduler_address]
        figures = run_alone(f"from covey.cli import main; main({words})")
        sizes = pl.scan_parquet(out / "clusters.parquet").group_by("cluster").len().collect()
        assert sizes["len"].to_list() == [FILES * BLOCK_ROWS // 8] * 8
    return figures


def memory_row(job, blocks, took, peak):
    row(job, f"{blocks * BLOCK_ROWS * 128 / 1e9:.1f} GB", f"{peak:.0f} MB", seconds(took))


def main():
    with cluster() as workers, Client(workers):
        beside_the_local_engine()
        beside_peers()
    header("job, 16 columns, k=8", "data", "client's memory", "time")
    fitted = run_alone("import benchmarks.dask_engine as b; b.fit_more_than_memory()")
    memory_row("k-means, generating the rows on each pass", BLOCKS, *fitted)
    memory_row("`covey analyze --init`, from and to Parquet", FILES, *analyze_more_than_memory())


if __name__ == "__main__":
    main()
