"""How well `covey.analyze` chooses the method and the number of clusters unaided.

A score is the best adjusted Rand index over a set's reference labellings, with columns unscaled,
no k given, and reference noise left out. The labelled sets are those with at most 10,000 rows in
half of Gagolewski's suite (SoftwareX 20, 2022). The rule's constants were tuned on them, and on
other draws of the generated families, so new data may score less. Verdicts are counted on
generated tables of 50 to 5,000 rows and 1 to 20 columns.
"""

import warnings
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks import families
from benchmarks.harness import SHARED, header, row

DRAWS = 3
SHAPES = list(product((50, 200, 1000, 5000), (1, 2, 5, 20)))


def score(references, labels):
    """Noise is negative in `references`."""
    return max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in references)


def labelled_sets():
    header("labelled set", "rows", "columns", "method", "k", "verdict", "score")
    scores = []
    for path in sorted((SHARED / "labelled").glob("*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None)
        if len(table) <= 10_000:
            X = table.select("^x.*$").to_numpy()
            result = covey.analyze(X, scale="none")
            scores.append(score(table.drop("^x.*$").to_numpy().T - 1, result.labels))
            name = path.name.removesuffix(".csv.gz")
            row(name, *X.shape, result.method, result.k, result.verdict, f"{scores[-1]:.2f}")
    row(f"mean of {len(scores)}", *[""] * 5, f"{np.mean(scores):.3f}")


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
        labelled_sets()
    generated_families()
    verdicts()


if __name__ == "__main__":
    main()
