"""`KMeans(k)` against scikit-learn's, which is timed with ten starts, or one from 100,000 rows.
"Finds all" is the share of seeds (200 for Covey, 10 for scikit-learn) that give each true cluster
its own centre.
"""

import numpy as np
import polars as pl
import sklearn.cluster
from scipy.spatial.distance import cdist

import covey
from benchmarks.harness import SHARED, best_time, blobs, header, race_cells, real_rows, row


def found_share(library, rows, truth, seeds):
    def found(seed):
        distances = cdist(
            truth, library.KMeans(len(truth), random_state=seed).fit(rows).cluster_centers_
        )
        return len(set(distances.argmin(0))) == len(set(distances.argmin(1))) == len(truth)

    return f"{np.mean([found(seed) for seed in range(seeds)]):.1%}"


def race(name, rows, k, *found):
    starts = 1 if len(rows) >= 100_000 else 10
    covey.KMeans(2).fit(rows[:20_000])
    ours, model = best_time(lambda: covey.KMeans(k, random_state=0).fit(rows), 0.5)
    peer = sklearn.cluster.KMeans(k, n_init=starts, random_state=0)
    theirs, _ = best_time(lambda: peer.fit(rows), 0.5)
    row(name, k, *found, *race_cells(ours, theirs), f"{model.inertia_ / peer.inertia_:.3f}")


def main():
    timing = "time", "ratio", "sum of squares"
    header("benchmark set", "k", "finds all", "scikit-learn finds all", *timing)
    for name in ["a2", "d31", "s2", "s4", "unbalance", "birch1"]:
        table = pl.read_csv(SHARED / "labelled" / f"sipu_{name}.csv.gz").to_numpy().astype(float)
        rows, labels = np.ascontiguousarray(table[:, :2]), table[:, 2]
        truth = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
        found = found_share(covey, rows, truth, 200), found_share(sklearn.cluster, rows, truth, 10)
        race(name, rows, len(truth), *found)

    header("data", "k", *timing)
    race("overlapping, 500,000 x 16", blobs(500_000, 16, 32, 3)[0], 32)
    race("separated, 100,000 x 128", blobs(100_000, 128, 8, 30, dtype=np.float32)[0], 8)
    race("overlapping, 5,000 x 50", blobs(5000, 50, 20, 3)[0], 20)
    race("skin", real_rows("skin"), 64)
    race("letter", real_rows("letter"), 26)


if __name__ == "__main__":
    main()
