"""k-means with k=20 and every size within 10% of even, against k-means-constrained from one start
(its default of ten takes ten times as long). "squares" is Covey's sum of squares over the peer's.
The peer is not run on 1,000,000 rows.
"""

import numpy as np
from k_means_constrained import KMeansConstrained

from benchmarks.harness import best_time, blobs, header, row, seconds
from covey.methods.balanced import bounded_kmeans

K = 20
TABLES = {
    "blobs": lambda n: blobs(n, 2, K)[0],
    "uniform": lambda n: np.random.default_rng(0).random((n, 2)),
    "skewed": lambda n: np.random.default_rng(0).lognormal(0, 0.7, (n, 2)),
}


def compare(name, n, with_peer):
    rows, bounds = TABLES[name](n), (n * 9 // (10 * K), n * 11 // (10 * K))
    own, fit = best_time(lambda: bounded_kmeans(rows, K, *bounds))
    cells = ["", "", ""]
    if with_peer:
        peer, model = best_time(
            lambda: KMeansConstrained(K, *bounds, n_init=1, random_state=0).fit(rows)
        )
        squares = np.square(rows - model.cluster_centers_[model.labels_]).sum()
        cells = [seconds(peer), f"{peer / own:.1f}x", f"{fit.inertia / squares:.4f}"]
    row(f"{name}, {n:,} x 2", seconds(own), *cells)


def main():
    bounded_kmeans(TABLES["blobs"](3000), K, 140)
    header("rows", "Covey", "k-means-constrained", "ratio", "squares")
    for name in TABLES:
        compare(name, 20_000, True)
    compare("blobs", 1_000_000, False)


if __name__ == "__main__":
    main()
