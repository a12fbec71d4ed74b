"""HDBSCAN.

It runs with `min_cluster_size=50` (10 on 200 rows) and `min_samples=10` (9 for the peers, which
leave out the row itself). The ratio is against the faster of fast_hdbscan, which is exact only up
to 30 columns, and hdbscan, which to save time is not run above 20,000 rows. The exact check is that
the tree's lengths equal those from quitefastmst. The adjusted Rand index compares labels with the
faster peer's: the peers cut equal edges one at a time and give repeated rows infinite density, and
hdbscan's default tree is approximate.
"""

import warnings

import fast_hdbscan
import hdbscan
import quitefastmst
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks.density import SMALL, tables
from benchmarks.harness import best_time, blobs, header, row, seconds
from benchmarks.spanning_tree import SHAPES, same_lengths

SIZE, MIN_SAMPLES = 50, 10


def peers(X):
    options = {"min_cluster_size": min(SIZE, len(X) // 20), "min_samples": MIN_SAMPLES - 1}
    return (
        fast_hdbscan.HDBSCAN(**options) if X.shape[1] <= 30 else None,
        hdbscan.HDBSCAN(**options, core_dist_n_jobs=-1) if len(X) <= 20_000 else None,
    )


def time_hdbscan(name, X):
    model = covey.HDBSCAN(min(SIZE, len(X) // 20), MIN_SAMPLES).fit(X)
    ours, _ = best_time(lambda: model.fit(X), 0.5)
    runs = [peer and best_time(lambda p=peer: p.fit(X).labels_, 0.3) for peer in peers(X)]
    theirs, labels = min(filter(None, runs), key=lambda run: run[0])
    exact = quitefastmst.mst_euclid(X, MIN_SAMPLES - 1)[0]
    row(
        name,
        seconds(ours),
        *(seconds(run[0]) if run else "-" for run in runs),
        f"{theirs / ours:.1f}x",
        f"{adjusted_rand_score(model.labels_, labels):.3f}",
        same_lengths(model.single_linkage_tree_[:, 2], exact),
    )


def main():
    warnings.simplefilter("ignore")  # the peers divide by zero on repeated rows
    warm = blobs(2000, 2, 4)[0]
    for peer in peers(warm):
        peer.fit(warm)
    header("HDBSCAN", "Covey", "fast_hdbscan", "hdbscan", "ratio", "Rand index", "same tree")
    for name, X in tables(SHAPES + SMALL):
        time_hdbscan(name, X)


if __name__ == "__main__":
    main()
