"""TF-IDF of 60,000 generated documents over 60,000 words, with k=50, against scikit-learn."""

import numpy as np
import scipy.sparse
import sklearn.cluster
from sklearn.feature_extraction.text import TfidfTransformer

import covey
from benchmarks.harness import best_time, header, race_cells, row

SIZE, TOPICS, K = 60_000, 80, 50


def documents(length):
    """Words follow Zipf's law, and a quarter of them are particular to the document's topic."""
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
    times = race_cells(ours, theirs)
    row(rows.nnz // SIZE, start, *times, same, f"{model.inertia_ / peer.inertia_:.4f}")


def main():
    header("values in a row", "start", "time", "ratio", "same labels", "sum of squares")
    rows = documents(30)
    covey.KMeans(K, max_iter=2).fit(rows[:500])
    # A row that shares no word with any centre would be equally far from them all.
    lengths = np.random.default_rng(1).uniform(0.99, 1, (K, 1))
    race(rows, "same centres", init=rows[:K].toarray() * lengths, n_init=1, tol=1e-4)
    race(rows, "default", random_state=0)


if __name__ == "__main__":
    main()
