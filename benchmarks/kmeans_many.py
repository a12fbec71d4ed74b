"""The rows are 200,000 x 384 blends of two real sentence vectors, which are either similar or any
two. SuperKMeans (flat, without sampling or early stopping) runs ten iterations. Covey runs ten
exact iterations, and then a fit with its defaults. Only Covey's times include labelling the rows.
"""

import numpy as np
from scipy.spatial.distance import cdist
from superkmeans import SuperKMeans

import covey
from benchmarks.harness import SHARED, best_time, header, race_cells, row

ROWS, NEIGHBOURS = 200_000, 50


def blends(kind):
    rng = np.random.default_rng(0)
    sets = [np.load(path).astype(np.float32) for path in sorted(SHARED.glob("texts/*.npy"))]
    vectors = np.concatenate(sets)
    first, second = rng.integers(len(vectors), size=(2, ROWS))
    if kind == "similar":
        nearest = [np.argpartition(-v @ vectors.T, NEIGHBOURS)[:, :NEIGHBOURS].copy() for v in sets]
        second = np.concatenate(nearest)[first, rng.integers(NEIGHBOURS, size=ROWS)]
    share = rng.random((ROWS, 1), np.float32) / 2
    rows = vectors[first] * (1 - share) + vectors[second] * share
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def train_peer(rows, k):
    everything = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows)}
    model = SuperKMeans(k, rows.shape[1], hierarchical=False, early_termination=False, **everything)
    return model.train(rows)


def race(kind, rows, k):
    theirs, centres = best_time(lambda: train_peer(rows, k))
    ten, fit = best_time(lambda: covey.KMeans(k, init=rows[:k], max_iter=10, tol=0).fit(rows))
    default, model = best_time(lambda: covey.KMeans(k, random_state=0).fit(rows))
    assert (cdist(rows[::400], fit.cluster_centers_).argmin(axis=1) == fit.labels_[::400]).all()
    squares = np.array([fit.inertia_, model.inertia_])
    fit.cluster_centers_ = centres
    squares /= -fit.score(rows)
    first = *race_cells(ten, theirs), f"{squares[0]:.3f}"
    row(kind, f"{k:,}", *first, f"{theirs / default:.1f}x", f"{squares[1]:.3f}")


def main():
    results = "ratio", "sum of squares"
    header("blend", "k", "ten iterations", *results, "defaults: ratio", "sum of squares")
    for kind in ("similar", "any"):
        rows = blends(kind)
        covey.KMeans(256, max_iter=2).fit(rows[:20_000])
        train_peer(rows[:20_000], 256)
        for k in (256, 1024, 4096):
            race(kind, rows, k)


if __name__ == "__main__":
    main()
