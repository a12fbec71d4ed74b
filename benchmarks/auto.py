"""How well `covey.analyze` chooses the method and the number of clusters unaided.

A score is the best adjusted Rand index over a set's reference labellings, with columns unscaled,
no k given, and reference noise left out. The labelled sets are those with at most 10,000 rows in
half of Gagolewski's suite (SoftwareX 20, 2022). The rule's constants were tuned on them, on
scikit-learn's tables and on other draws of the generated families, so new data may score less. The
mean over three subsamples of 75% of the rows shows how much a score owes to luck. Verdicts are
counted on generated tables of 50 to 5,000 rows and 1 to 20 columns.
"""

import warnings
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks import families
from benchmarks.harness import SHARED, header, row

DRAWS, SUBSAMPLED = 3, 0.75
SHAPES = list(product((50, 200, 1000, 5000), (1, 2, 5, 20)))


def score(references, labels):
    """Noise is negative in `references`."""
    return max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in references)


def score_on_subsamples(X, references):
    scores = []
    for seed in range(DRAWS):
        drawn = np.random.default_rng(seed).random(len(X)) < SUBSAMPLED
        labels = covey.analyze(X[drawn], scale="none").labels
        scores.append(score(references[:, drawn], labels))
    return np.mean(scores)


def scored_sets(kind, sets):
    header(kind, "rows", "columns", "method", "k", "verdict", "score", "on subsamples")
    scores = []
    for name, X, references in sets:
        result = covey.analyze(X, scale="none")
        scores.append((score(references, result.labels), score_on_subsamples(X, references)))
        answer = result.method, result.k, result.verdict
        row(name, *X.shape, *answer, *(f"{value:.2f}" for value in scores[-1]))
    row(f"mean of {len(scores)}", *[""] * 5, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)))


def labelled_sets():
    for path in sorted((SHARED / "labelled").glob("*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None)
        if len(table) <= 10_000:
            X, references = table.select("^x.*$").to_numpy(), table.drop("^x.*$").to_numpy().T
            yield path.name.removesuffix(".csv.gz"), X, references - 1


def bundled_tables():
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, X, classes[None]


def generated_families():
    header("generated family", "mean score", "least")
    means = []
    for number, (name, draw) in enumerate(families.CLUSTERED.items()):
        tables = (draw(np.random.default_rng([2, number, seed])) for seed in range(DRAWS))
        scores = [score([y], covey.analyze(X, scale="none").labels) for X, y in tables]
        means.append(np.mean(scores))
        row(name, f"{means[-1]:.2f}", f"{min(scores):.2f}")
    row("mean", f"{np.mean(means):.3f}", "")


def verdicts():
    header("table", "none", "overlapping", "distinct")
    kinds = {**families.UNCLUSTERED, "well-separated Gaussians": families.separated}
    for number, (name, draw) in enumerate(kinds.items()):
        tables = (draw(np.random.default_rng([3, number, n, d]), n, d) for n, d in SHAPES)
        counts = Counter(covey.analyze(X, scale="none").verdict for X in tables)
        row(name, counts["none"], counts["overlapping"], counts["distinct"])


def main():
    warnings.simplefilter("ignore", covey.CoveyWarning)  # unscaled columns are the protocol
    if SHARED.is_dir():
        scored_sets("labelled set", labelled_sets())
    scored_sets("scikit-learn's table", bundled_tables())
    generated_families()
    verdicts()


if __name__ == "__main__":
    main()
