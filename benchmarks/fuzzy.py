"""`FuzzyCMeans` against scikit-fuzzy's `cmeans`, both running 30 iterations from the same start.
scikit-fuzzy is handed the start's memberships ready made. Every membership is checked to 1e-6.
Generated sets are unit Gaussians whose centres lie about 10 apart.
"""

import warnings

import numpy as np
import skfuzzy

import covey
from benchmarks.harness import best_time, blobs, header, real_rows, row, seconds
from covey.methods.fuzzy import fuzzy_memberships

SHAPES = [
    (200, 4, 4, 2),
    (20_000, 8, 4, 2),
    *((200_000, columns, 16, 2) for columns in (2, 3, 8, 16, 32)),
    (100_000, 128, 16, 2),
    (200_000, 16, 16, 1.5),
]
REAL = {"uk_road_accidents": 16, "skin": 8, "shuttle": 7, "letter": 26}


def cases():
    for n, d, k, m in SHAPES:
        yield "generated", blobs(n, d, k, seed=1)[0], k, m
    for name, k in REAL.items():
        yield name, real_rows(name), k, 2


def compare(name, rows, k, m):
    rng = np.random.default_rng(0)
    start = rng.choice(rows, k) + rng.normal(size=(k, rows.shape[1])) * rows.std(axis=0) / 10
    first = np.ascontiguousarray(fuzzy_memberships(rows, start, m).T)
    model = covey.FuzzyCMeans(k, m, init=start, max_iter=30, tol=0).fit(rows)
    ours, _ = best_time(lambda: model.fit(rows))
    theirs, answer = best_time(lambda: skfuzzy.cmeans(rows.T, k, m, 0, 30, init=first))
    assert model.n_iter_ == 30
    np.testing.assert_allclose(model.memberships_, answer[1].T, atol=1e-6)
    shape = f"{len(rows):,} x {rows.shape[1]}"
    row(name, shape, k, m, seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x")


def main():
    warnings.simplefilter("ignore", covey.CoveyWarning)  # m=2 is too fuzzy for the widest sets
    header("data", "shape", "k", "m", "Covey", "scikit-fuzzy", "ratio")
    for case in cases():
        compare(*case)


if __name__ == "__main__":
    main()
