"""A score is the adjusted mutual information with the known classes. The four sets of texts were
used in developing the method. Their vectors come from all-MiniLM-L6-v2, and "from words" uses no
model. EVoC's noise rows join the commonest cluster among their five nearest neighbours.

The second table times `AutoClustering` on all four sets together, and on blends of three vectors of
one class, and scores the first 15,000 rows. Memory is what Covey allocates beyond the input.
"""

import re
import tracemalloc

import numpy as np
import polars as pl
from evoc import EVoC
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier

import covey
from benchmarks.harness import SHARED, best_time, header, row, seconds

SETS = ("banking", "stackoverflow", "tweets", "snippets")
SIZES = (15_000, 30_000, 100_000, 1_000_000)
BLOCK = 10_000


def read(name):
    table = pl.read_csv(SHARED / "texts" / f"{name}.csv.gz", infer_schema=False)
    classes = table["known_class"].rank("dense").to_numpy().astype(int) - 1
    return np.load(SHARED / "texts" / f"{name}.npy").astype(np.float32), table[["text"]], classes


def without_noise(vectors, labels):
    voters = KNeighborsClassifier(5).fit(vectors[labels >= 0], labels[labels >= 0])
    return np.where(labels >= 0, labels, voters.predict(vectors))


def compare_scores():
    header("set", "classes", "k found", "score", "given k", "EVoC's score", "from words")
    scores = []
    for name in SETS:
        vectors, texts, classes = read(name)
        result = covey.analyze(vectors)
        answers = [
            result.labels,
            covey.analyze(vectors, k=int(classes.max()) + 1).labels,
            without_noise(vectors, EVoC(random_state=0).fit_predict(vectors)),
            covey.analyze(texts).labels,
        ]
        scores.append([adjusted_mutual_info_score(classes, labels) for labels in answers])
        row(name, classes.max() + 1, result.k, *(f"{score:.3f}" for score in scores[-1]))
    row("mean", "", "", *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def all_sets():
    """The real vectors and their classes, sorted by class."""
    sets = [read(name) for name in SETS]
    vectors = np.vstack([vectors for vectors, _, _ in sets])
    classes = np.concatenate([1000 * place + own for place, (_, _, own) in enumerate(sets)])
    return vectors[classes.argsort()], np.sort(classes)


def blends(count):
    vectors, classes = all_sets()
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(vectors), size=count)
    rows = vectors[drawn]
    for start in range(0, count, BLOCK):
        block, own = rows[start : start + BLOCK], classes[drawn[start : start + BLOCK]]
        for _ in range(2):
            others = rng.integers(classes.searchsorted(own), classes.searchsorted(own, "right"))
            block += rng.random((len(block), 1), np.float32) * vectors[others]
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return rows, classes[drawn]


def compare_speed(name, rows, classes):
    def score(labels):
        first = slice(SIZES[0])
        filled = without_noise(rows[first], labels[first])
        return f"{adjusted_mutual_info_score(classes[first], filled):.3f}"

    ours, labels = best_time(lambda: covey.AutoClustering().fit_predict(rows), 2)
    tracemalloc.start()
    model = covey.AutoClustering().fit(rows)
    peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    tracemalloc.stop()
    theirs, their_labels = best_time(lambda: EVoC().fit_predict(rows), 2)
    peer = score(their_labels), f"{theirs / ours:.1f}x"
    recall = re.search(r"(\d+%) recall", model.reasons_[0])[1]
    row(name, seconds(ours), peak, recall, score(labels), *peer)


def main():
    compare_scores()
    header("rows", "time", "memory", "recall", "score", "EVoC's score", "ratio")
    vectors, classes = all_sets()
    compare_speed(f"{len(vectors):,} real", vectors, classes)
    for count in SIZES:
        compare_speed(f"{count:,}", *blends(count))


if __name__ == "__main__":
    main()
