"""`KMeans(k)` with no other setting. A fit has found every cluster when its centres and the true
ones pair off as each other's nearest (centroid index 0), over 200 seeds for Covey and 10 for
scikit-learn. The peer's time is for one start from 100,000 rows up and for ten below, and the last
column is Covey's sum of squares over that peer's.
"""

import numpy as np
import polars as pl
import sklearn.cluster
from scipy.spatial.distance import cdist

import covey
from benchmarks.harness import SHARED, best_time, blobs, header, real_rows, row, seconds


def found_share(library, rows, truth, seeds):
    def found(seed):
        gaps = cdist(
            truth, library.KMeans(len(truth), random_state=seed).fit(rows).cluster_centers_
        )
        return len(set(gaps.argmin(0))) == len(set(gaps.argmin(1))) == len(truth)

    return f"{np.mean([found(seed) for seed in range(seeds)]):.1%}"


def race(name, rows, k, *found):
    starts = 1 if len(rows) >= 100_000 else 10
    covey.KMeans(2).fit(rows[:20_000])
    ours, model = best_time(lambda: covey.KMeans(k, random_state=0).fit(rows), 0.5)
    peer = sklearn.cluster.KMeans(k, n_init=starts, random_state=0)
    theirs, _ = best_time(lambda: peer.fit(rows), 0.5)
    times = seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x"
    shape = "{:,} x {}".format(*rows.shape)
    row(name, shape, k, *found, *times, f"{model.inertia_ / peer.inertia_:.3f}")


def main():
    timing = "Covey", "scikit-learn", "ratio", "sum of squares"
    header("set", "rows x columns", "k", "Covey finds all", "scikit-learn finds all", *timing)
    for name in ["a2", "d31", "s2", "s4", "unbalance", "birch1"]:
        table = pl.read_csv(SHARED / "labelled" / f"sipu_{name}.csv.gz").to_numpy().astype(float)
        rows, labels = np.ascontiguousarray(table[:, :2]), table[:, 2]
        truth = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
        found = found_share(covey, rows, truth, 200), found_share(sklearn.cluster, rows, truth, 10)
        race(name, rows, len(truth), *found)

    header("data", "rows x columns", "k", *timing)
    race("separated", blobs(1_000_000, 2, 4, 20)[0], 4)
    race("overlapping", blobs(500_000, 16, 32, 3)[0], 32)
    race("separated, float32", blobs(100_000, 128, 8, 30, dtype=np.float32)[0], 8)
    race("separated, float32", blobs(100_000, 256, 100, 20, dtype=np.float32)[0], 100)
    race("overlapping", blobs(5000, 50, 20, 3)[0], 20)
    race("skin", real_rows("skin"), 64)
    race("shuttle", real_rows("shuttle"), 7)
    race("letter", real_rows("letter"), 26)


if __name__ == "__main__":
    main()
