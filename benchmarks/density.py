"""DBSCAN runs with `min_samples=10` and an eps that makes 80% of the rows core. The peers are
scikit-learn, whose core rows, labels and noise Covey must match, and the dbscan package, which
takes up to 20 columns. The Hopkins statistic's peer is scikit-learn's brute force at 32
columns, and SciPy's k-d tree at 8.
"""

import dbscan as dbscan_package
import numpy as np
from scipy.spatial import KDTree
from sklearn import cluster
from sklearn.neighbors import NearestNeighbors

import covey
from benchmarks.harness import SHARED, best_time, blobs, header, race_cells, real_rows, row
from covey.geometry.neighbours import nearest_neighbours

MIN_SAMPLES = 10
REAL = ("uk_road_accidents", "skin", "shuttle", "letter")
SHAPES = [(1_000_000, 2), (500_000, 3), (50_000, 8), (40_000, 32), (20_000, 128), (200, 2)]


def tables(shapes):
    """Named tables: generated ones of these shapes, then the real ones if they are present."""
    for n, d in shapes:
        yield f"{n:,} x {d}", blobs(n, d, 20 if n > 1000 else 4)[0]
    for name in REAL if SHARED.is_dir() else ():
        yield name, real_rows(name)


def time_dbscan(name, X):
    reach = nearest_neighbours(X, MIN_SAMPLES, X[:: len(X) // 500 + 1]).distances[:, -1]
    eps = 1.001 * np.quantile(reach, 0.8)  # off the boundary, where scikit-learn's rounding varies
    model = covey.DBSCAN(eps, min_samples=MIN_SAMPLES).fit(X)
    ours, _ = best_time(lambda: model.fit(X))
    peer = cluster.DBSCAN(eps, min_samples=MIN_SAMPLES, n_jobs=-1 if len(X) > 1000 else None)
    theirs, _ = best_time(lambda: peer.fit(X))
    package = np.inf
    if X.shape[1] <= 20:
        package, _ = best_time(lambda: dbscan_package.DBSCAN(X, eps, MIN_SAMPLES))
    core = peer.core_sample_indices_
    np.testing.assert_array_equal(model.core_sample_indices_, core)
    np.testing.assert_array_equal(model.labels_[core], peer.labels_[core])
    np.testing.assert_array_equal(model.labels_ < 0, peer.labels_ < 0)
    row(name, *race_cells(ours, theirs, package))


def hopkins_by_peer(X, n_samples):
    rng = np.random.default_rng(1)
    drawn = rng.choice(X, n_samples, replace=False)
    if X.shape[1] < 16:
        tree = KDTree(X, balanced_tree=False, compact_nodes=False)
        queries = np.vstack([rng.uniform(tree.mins, tree.maxes, drawn.shape), drawn])
        distances, _ = tree.query(queries, 2, workers=-1 if len(X) > 1000 else 1)
    else:
        queries = np.vstack([rng.uniform(X.min(axis=0), X.max(axis=0), drawn.shape), drawn])
        distances, _ = NearestNeighbors(algorithm="brute").fit(X).kneighbors(queries, 2)
    to_uniform, to_drawn = distances[:n_samples, 0].sum(), distances[n_samples:, 1].sum()
    return to_uniform / (to_uniform + to_drawn)


def time_hopkins(n, d):
    X = blobs(n, d, 4)[0]
    n_samples = covey.hopkins(X).n_samples
    ours, result = best_time(lambda: covey.hopkins(X))
    theirs, statistic = best_time(lambda: hopkins_by_peer(X, n_samples))
    row(f"{n:,} x {d}", *race_cells(ours, theirs), f"{result.statistic:.2f}", f"{statistic:.2f}")


def main():
    header("DBSCAN", "time", "ratio")
    for name, X in tables(SHAPES):
        time_dbscan(name, X)
    header("Hopkins", "time", "ratio", "statistic", "peer's")
    for n, d in [(1_000_000, 32), (200, 8)]:
        time_hopkins(n, d)


if __name__ == "__main__":
    main()
