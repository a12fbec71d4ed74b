"""`min_cluster_size=50` (10 on 200 rows) and `min_samples=10`, against fast_hdbscan (exact up to 30
columns) and hdbscan (run up to 20,000 rows). The tree's edge lengths must equal quitefastmst's. The
ARI compares with the faster peer's labels, which differ where distances tie or rows repeat, and
where hdbscan's default tree is approximate.
"""

import warnings

import fast_hdbscan
import hdbscan
import quitefastmst
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks.density import tables
from benchmarks.harness import best_time, blobs, header, race_cells, row
from benchmarks.spanning_tree import SHAPES, check_lengths

SIZE, MIN_SAMPLES = 50, 10


def peers(X):
    # The peers do not count a row among its own neighbours.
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
    check_lengths(model.single_linkage_tree_[:, 2], exact)
    row(name, *race_cells(ours, theirs), f"{adjusted_rand_score(model.labels_, labels):.3f}")


def main():
    warnings.simplefilter("ignore")  # the peers divide by zero on repeated rows
    warm = blobs(2000, 2, 4)[0]
    for peer in peers(warm):
        peer.fit(warm)
    header("data", "time", "ratio", "ARI")
    for name, X in tables([*SHAPES, (200, 2)]):
        time_hdbscan(name, X)


if __name__ == "__main__":
    main()
