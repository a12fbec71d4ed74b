"""200,000 float32 rows of 384 columns. Each is a unit-length blend of two of the real sentence
vectors in ../shared/data/texts: a random one, and up to half of either one of its 50 nearest
("similar") or any other ("any"). SuperKMeans runs ten iterations from its own random rows: flat, on
every row, and with early stopping off. Covey runs ten exact iterations from random rows, and then
`KMeans(k)` with its defaults. Covey's times include labelling the rows by the final centres, and
SuperKMeans' do not. Each sum of squares is over every row at its nearest final centre, as a
multiple of SuperKMeans'.
"""

import numpy as np
from scipy.spatial.distance import cdist
from superkmeans import SuperKMeans

import covey
from benchmarks.harness import SHARED, best_time, header, row, seconds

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
    row(
        *(kind, f"{k:,}", seconds(theirs)),
        *(seconds(ten), f"{theirs / ten:.1f}x", f"{squares[0]:.3f}"),
        *(seconds(default), f"{theirs / default:.1f}x", f"{squares[1]:.3f}"),
    )


def main():
    results = "ratio", "sum of squares"
    header("blend", "k", "SuperKMeans", "ten iterations", *results, "defaults", *results)
    for kind in ("similar", "any"):
        rows = blends(kind)
        covey.KMeans(256, max_iter=2).fit(rows[:20_000])
        train_peer(rows[:20_000], 256)
        for k in (256, 1024, 4096):
            race(kind, rows, k)


if __name__ == "__main__":
    main()
