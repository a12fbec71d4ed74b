"""TF-IDF of 60,000 generated documents over 60,000 words, with k=50. Words follow Zipf's law, and a
quarter of a document's words come from the order of its own topic, one of 80. From the same rows as
centres, both libraries use scikit-learn's default `tol`. The last column is Covey's sum of squares
over scikit-learn's.
"""

import numpy as np
import scipy.sparse
import sklearn.cluster
from sklearn.feature_extraction.text import TfidfTransformer

import covey
from benchmarks.harness import best_time, header, row, seconds

SIZE, TOPICS, K = 60_000, 80, 50


def documents(length):
    rng = np.random.default_rng(0)
    ranks = (SIZE ** rng.random((SIZE, length))).astype(int) - 1
    shifts = 100 + rng.integers(TOPICS, size=(SIZE, 1)) * (SIZE // TOPICS)
    words = rng.permutation(SIZE)[(ranks + shifts * (rng.random(ranks.shape) < 0.25)) % SIZE]
    cells = np.ones(words.size), (np.arange(SIZE).repeat(length), words.ravel())
    return TfidfTransformer().fit_transform(scipy.sparse.csr_matrix(cells, shape=(SIZE, SIZE)))


def race(rows, start, **options):
    ours, model = best_time(lambda: covey.KMeans(K, **options).fit(rows))
    theirs, peer = best_time(lambda: sklearn.cluster.KMeans(K, **options).fit(rows))
    same = f"{np.mean(model.labels_ == peer.labels_):.2%}" if "init" in options else ""
    times = seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x"
    row(rows.nnz // SIZE, start, *times, same, f"{model.inertia_ / peer.inertia_:.4f}")


def main():
    timing = "Covey", "scikit-learn", "ratio"
    header("values in a row", "start", *timing, "same labels", "sum of squares")
    for length in (30, 120):
        rows = documents(length)
        covey.KMeans(K, max_iter=2).fit(rows[:500])
        # A row that shares no word with any centre would be equally far from them all.
        lengths = np.random.default_rng(1).uniform(0.99, 1, (K, 1))
        race(rows, "the same centres", init=rows[:K].toarray() * lengths, n_init=1, tol=1e-4)
        race(rows, "each one's default", random_state=0)


if __name__ == "__main__":
    main()
