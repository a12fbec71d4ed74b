"""`silhouette_samples` against scikit-learn's. Every row's value must agree to 1e-6. The second
table estimates the score of 200,000 x 8 from a sample.
"""

import numpy as np
from sklearn import metrics

import covey
from benchmarks.harness import (
    best_time,
    blobs,
    header,
    race_cells,
    real_rows,
    row,
    run_alone,
)
from covey.measures.silhouette import measure_silhouette

SEPARATION = {"separated": 10, "overlapping": 2}
SHAPES = [
    (200, 4, 4, "separated"),
    (25_000, 2, 10, "separated"),
    (25_000, 16, 10, "separated"),
    (25_000, 16, 3, "overlapping"),
    (20_000, 128, 3, "overlapping"),
    (8000, 768, 10, "separated"),
]


def cases():
    for n, d, k, kind in SHAPES:
        yield kind, *blobs(n, d, k, SEPARATION[kind], seed=1), "euclidean"
    letter = real_rows("letter")
    yield "letter", letter, covey.KMeans(26, random_state=0).fit_predict(letter), "euclidean"
    rows, labels = blobs(10_000, 16, 10, seed=1)
    yield "separated", rows, labels, "manhattan"
    yield "separated", rows, labels, "cosine"
    yield "separated", metrics.pairwise_distances(rows[:5000]), labels[:5000], "precomputed"
    places = np.radians(real_rows("uk_road_accidents")[::14])
    yield "uk_road_accidents", places, covey.KMeans(10).fit_predict(places), "haversine"


def compare_exact(name, rows, labels, metric):
    covey.silhouette_samples(rows, labels, metric)
    ours, values = best_time(lambda: covey.silhouette_samples(rows, labels, metric))
    theirs, expected = best_time(lambda: metrics.silhouette_samples(rows, labels, metric=metric))
    np.testing.assert_allclose(values, expected, atol=1e-6)
    row(name, f"{len(rows):,} x {rows.shape[1]:,}", metric, *race_cells(ours, theirs))


def compare_sampled(rows, labels, exact, size):
    options = {"sample_size": size, "random_state": 0}
    ours, result = best_time(lambda: measure_silhouette(rows, labels, **options))
    theirs, score = best_time(lambda: metrics.silhouette_score(rows, labels, **options))
    assert abs(result.score - exact) < 4 * result.error
    errors = (f"{value:.4f}" for value in (result.error, result.score - exact, score - exact))
    row(f"{size:,}", *race_cells(ours, theirs), *errors)


def main():
    header("data", "size", "metric", "time", "ratio")
    for case in cases():
        compare_exact(*case)

    rows, labels = blobs(200_000, 8, 10, separation=4, seed=1)
    exact = covey.silhouette_score(rows, labels)
    header("sample", "time", "ratio", "stated error", "actual error", "scikit-learn's")
    for size in (1000, 10_000):
        compare_sampled(rows, labels, exact, size)

    header("rows, in clusters of ten", "memory")
    for n in (1000, 100_000):
        arguments = f"np.random.rand({n}, 2), np.arange({n}) // 10"
        _, peak = run_alone(f"import covey, numpy as np; covey.silhouette_samples({arguments})")
        row(f"{n:,}", f"{peak:.0f} MB")


if __name__ == "__main__":
    main()
