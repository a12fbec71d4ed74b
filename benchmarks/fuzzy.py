"""30 iterations with m=2, from the same start as scikit-fuzzy. Memberships must agree to 1e-6."""

import warnings

import numpy as np
import skfuzzy

import covey
from benchmarks.harness import best_time, blobs, header, race_cells, real_rows, row
from covey.methods.fuzzy import fuzzy_memberships

M = 2
SHAPES = [(200, 4, 4), *((200_000, d, 16) for d in (2, 3, 8, 16, 32)), (100_000, 128, 16)]
REAL = {"uk_road_accidents": 16, "skin": 8, "shuttle": 7, "letter": 26}


def cases():
    for n, d, k in SHAPES:
        yield f"{n:,} x {d}", blobs(n, d, k, seed=1)[0], k
    for name, k in REAL.items():
        yield name, real_rows(name), k


def compare(name, rows, k):
    rng = np.random.default_rng(0)
    start = rng.choice(rows, k) + rng.normal(size=(k, rows.shape[1])) * rows.std(axis=0) / 10
    first = np.ascontiguousarray(fuzzy_memberships(rows, start, M).T)
    model = covey.FuzzyCMeans(k, M, init=start, max_iter=30, tol=0).fit(rows)
    ours, _ = best_time(lambda: model.fit(rows))
    theirs, answer = best_time(lambda: skfuzzy.cmeans(rows.T, k, M, 0, 30, init=first))
    assert model.n_iter_ == 30
    np.testing.assert_allclose(model.memberships_, answer[1].T, atol=1e-6)
    row(name, k, *race_cells(ours, theirs))


def main():
    warnings.simplefilter("ignore", covey.CoveyWarning)  # m=2 is too fuzzy for the widest sets
    header("data", "k", "time", "ratio")
    for case in cases():
        compare(*case)


if __name__ == "__main__":
    main()
