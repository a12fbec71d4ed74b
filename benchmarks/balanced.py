"""k=20, with every size within 10% of the mean, against one start of k-means-constrained."""

import numpy as np
from k_means_constrained import KMeansConstrained

from benchmarks.harness import best_time, blobs, header, race_cells, row, seconds
from covey.methods.balanced import bounded_kmeans

K = 20
TABLES = {
    "separated": lambda n: blobs(n, 2, K)[0],
    "uniform": lambda n: np.random.default_rng(0).random((n, 2)),
    "skewed": lambda n: np.random.default_rng(0).lognormal(0, 0.7, (n, 2)),
}


def compare(name, n, with_peer):
    rows, bounds = TABLES[name](n), (n * 9 // (10 * K), n * 11 // (10 * K))
    own, fit = best_time(lambda: bounded_kmeans(rows, K, *bounds))
    cells = [seconds(own), "not run", ""]
    if with_peer:
        peer, model = best_time(
            lambda: KMeansConstrained(K, *bounds, n_init=1, random_state=0).fit(rows)
        )
        squares = np.square(rows - model.cluster_centers_[model.labels_]).sum()
        cells = [*race_cells(own, peer), f"{fit.inertia / squares:.4f}"]
    row(f"{name}, {n:,} x 2", *cells)


def main():
    bounded_kmeans(TABLES["separated"](3000), K, 140)
    header("data", "time", "ratio", "sum of squares")
    for name in TABLES:
        compare(name, 20_000, True)
    compare("separated", 1_000_000, False)


if __name__ == "__main__":
    main()
