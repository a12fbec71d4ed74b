"""Covey, scikit-learn, scikit-learn-intelex and faiss (in float32, without subsampling) run up to
30 iterations from the same centres. "Same labels" compares with scikit-learn, whose float32
rounding changes a few labels and then the centres. The sums of squares must agree to 0.1%.
"""

import faiss
import numpy as np
import sklearn.cluster
import sklearnex.cluster

import covey
from benchmarks.harness import best_time, blobs, header, race_cells, real_rows, row

SEPARATION = {"overlapping": 2, "separated": 12}
SHAPES = [
    (2_000_000, 2, 8, "separated", np.float64),
    (500_000, 2, 256, "overlapping", np.float32),
    (1_000_000, 3, 32, "overlapping", np.float32),
    (500_000, 8, 64, "overlapping", np.float64),
    (500_000, 16, 8, "overlapping", np.float32),
    (1_000_000, 16, 32, "separated", np.float64),
    (100_000, 32, 256, "overlapping", np.float32),
    (200_000, 128, 8, "overlapping", np.float32),
    (100_000, 128, 64, "separated", np.float64),
    (50_000, 768, 16, "overlapping", np.float64),
    (50_000, 768, 64, "separated", np.float32),
    (50_000, 768, 256, "overlapping", np.float32),
]
REAL = {"letter": 26, "shuttle": 16, "skin": 32, "uk_road_accidents": 128}


def cases():
    for n, d, k, kind, dtype in SHAPES:
        rows, _ = blobs(n, d, k, SEPARATION[kind], seed=1, dtype=dtype)
        yield f"{kind}, {dtype.__name__}", rows, rows[:k].copy()
    for name, k in REAL.items():
        rows, rng = real_rows(name), np.random.default_rng(1)
        nudges = rng.normal(size=(k, rows.shape[1])) * 1e-3  # whole numbers would tie
        yield name, rows, rows[rng.choice(len(rows), k, replace=False)] + nudges


def time_estimator(library, rows, start):
    model = library.KMeans(len(start), init=start, n_init=1, max_iter=30, tol=0)
    model.fit(rows[:2000])
    return best_time(lambda: model.fit(rows), budget=0.8)


def time_faiss(rows, start, iterations):
    rows, start = rows.astype(np.float32), start.astype(np.float32)
    sizes = {"max_points_per_centroid": len(rows), "min_points_per_centroid": 1}
    model = faiss.Kmeans(rows.shape[1], len(start), niter=iterations, **sizes)
    model.train(rows[:2000], init_centroids=start)
    return best_time(lambda: model.train(rows, init_centroids=start), budget=0.8)[0]


def main():
    header("data", "size", "k", "time", "ratio", "same labels")
    ratios = []
    for name, rows, start in cases():
        ours, model = time_estimator(covey, rows, start)
        plain, peer = time_estimator(sklearn.cluster, rows, start)
        intelex, _ = time_estimator(sklearnex.cluster, rows, start)
        fastest = min(plain, intelex, time_faiss(rows, start, model.n_iter_))
        assert abs(model.inertia_ / peer.inertia_ - 1) < 1e-3, name
        ratios.append(fastest / ours)
        shape, same = "{:,} x {}".format(*rows.shape), np.mean(model.labels_ == peer.labels_)
        row(name, shape, len(start), *race_cells(ours, fastest), f"{same:.2%}")
    print(f"\nThe geometric mean of the ratios is {np.exp(np.mean(np.log(ratios))):.1f}x.")


if __name__ == "__main__":
    main()
