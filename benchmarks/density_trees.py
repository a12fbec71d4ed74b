"""HDBSCAN and the spanning tree beneath it.

HDBSCAN runs with `min_cluster_size=50` and `min_samples=10` (9 for the peers, which leave out the
row itself). The ratio is against the faster of fast_hdbscan, which is exact only up to 30 columns,
and hdbscan, which is slower still on large tables and is not run above 60,000 rows. The peers cut
equal edges one at a time and round differently, so their labels are compared by adjusted Rand
index. The exact check is that the tree's lengths equal those from quitefastmst.
"""

import warnings

import fast_hdbscan
import hdbscan
import numpy as np
import quitefastmst
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks.density import SMALL, tables
from benchmarks.harness import best_time, blobs, header, row, seconds
from covey.compute.spanning_tree import spanning_tree

SIZE, MIN_SAMPLES = 50, 10
SHAPES = [(500_000, 2), (200_000, 3), (100_000, 8), (10_000, 32), (5_000, 128), (20_000, 2)]


def peers(X):
    options = {"min_cluster_size": min(SIZE, len(X) // 20), "min_samples": MIN_SAMPLES - 1}
    return (
        fast_hdbscan.HDBSCAN(**options) if X.shape[1] <= 30 else None,
        hdbscan.HDBSCAN(**options, core_dist_n_jobs=-1) if len(X) <= 60_000 else None,
    )


def same_lengths(lengths, others):
    return "yes" if np.allclose(lengths, others, rtol=1e-9, atol=0) else "NO"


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


def time_tree(name, X):
    spanning_tree(X)
    ours, tree = best_time(lambda: spanning_tree(X), 0.7)
    theirs, (lengths, _) = best_time(lambda: quitefastmst.mst_euclid(X), 0.7)
    ratio = f"{theirs / ours:.1f}x"
    row(name, seconds(ours), seconds(theirs), ratio, same_lengths(tree.lengths, lengths))


def main():
    warnings.simplefilter("ignore")  # the peers divide by zero on repeated rows
    warm = blobs(2000, 2, 4)[0]
    for peer in peers(warm):
        peer.fit(warm)
    header("HDBSCAN", "Covey", "fast_hdbscan", "hdbscan", "ratio", "Rand index", "same tree")
    for name, X in tables(SHAPES + SMALL):
        time_hdbscan(name, X)
    header("spanning tree", "Covey", "quitefastmst", "ratio", "same")
    for name, X in tables([*SHAPES, (2000, 2), *SMALL]):
        time_tree(name, X)


if __name__ == "__main__":
    main()
