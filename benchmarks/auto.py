"""How well `covey.analyze` finds known groups unaided, and how honest and steady it is.

A score is the adjusted Rand index with the known classes. The real tables are analysed with no
options. The labelled sets are those with at most 10,000 rows in half of Gagolewski's suite
(SoftwareX 20, 2022): their columns are unscaled, reference noise is left out, and the best
reference labelling counts. The rule's few thresholds were set on these tables, on subsets of their
rows, columns and classes, and on other draws of the generated families, so new data may score less.
Tables without clusters have 50 to 5,000 rows and 1 to 20 columns, and a few have up to 1,000,000
rows. A changed table gives the same partition if the index is at least 0.8; the changes are made to
the everyday files in data/tables.
"""

import warnings
from collections import Counter

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks import families
from benchmarks.harness import SHARED, header, row
from covey.files.read import load_table

SHAPES = [(50, 2), (50, 8), (200, 1), (200, 3), (200, 20), (1000, 2), (1000, 6), (5000, 4)]
LARGE = [("ratings, 1 to 7", 300_000, 6), ("repeated amounts", 1_000_000, 2)]
LARGE += [("categories and numbers", 1_000_000, 4), ("missing cells", 1_000_000, 3)]
SAME_PARTITION = 0.8


def score(references, labels):
    """Noise is negative in `references`."""
    return max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in references)


def real_tables():
    answer = ["method", "levels", "verdict"]
    header("real table", "classes", *answer, "told nothing", "best of the levels", "told k")
    scores = []
    for path in sorted((SHARED / "classes").glob("*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None)
        classes, table = table["known_class"].rank("dense").to_numpy(), table.drop("known_class")
        result, k = covey.analyze(table), int(classes.max())
        levels = {level.k: score([classes], level.labels) for level in result.levels}
        told = levels[k] if k in levels else score([classes], covey.analyze(table, k=k).labels)
        scores.append((levels[result.k], max(levels.values()), told))
        counts = ", ".join(f"**{each}**" if each == result.k else str(each) for each in levels)
        figures = (f"{each:.2f}" for each in scores[-1])
        row(path.name.split(".")[0], k, result.method, counts, result.verdict, *figures)
    row(f"mean of {len(scores)}", *[""] * 4, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)))


def labelled_sets():
    header("labelled set", "rows", "columns", "method", "k", "verdict", "score")
    scores = []
    for path in sorted((SHARED / "labelled").glob("*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None)
        if len(table) <= 10_000:
            X, references = table.select("^x.*$").to_numpy(), table.drop("^x.*$").to_numpy().T
            result = covey.analyze(X, scale="none")
            scores.append(score(references - 1, result.labels))
            answer = result.method, result.k, result.verdict
            row(path.name.split(".")[0], *X.shape, *answer, f"{scores[-1]:.2f}")
    row(f"mean of {len(scores)}", *[""] * 5, f"{np.mean(scores):.3f}")


def generated_families():
    scores = {}
    for number, (name, draw) in enumerate(families.CLUSTERED.items()):
        X, truth = draw(np.random.default_rng([2, number, 0]))
        scores[name] = score([truth], covey.analyze(X, scale="none").labels)
    header("generated families with clusters", "mean score", "below 0.8")
    missed = "; ".join(f"{name} ({value:.2f})" for name, value in scores.items() if value < 0.8)
    row(len(scores), f"{np.mean(list(scores.values())):.3f}", missed)


def verdicts():
    header("table without clusters", "none", "overlapping", "distinct")
    total = Counter()
    for number, (name, draw) in enumerate(families.UNCLUSTERED_COLUMNS.items()):
        counts = Counter()
        for n, d in SHAPES + [shape for kind, *shape in LARGE if kind == name]:
            columns = draw(np.random.default_rng([3, number, n, d]), n, d)
            table = pl.DataFrame(columns, [f"c{place}" for place in range(len(columns))])
            counts[covey.analyze(table).verdict] += 1
        total += counts
        row(name, counts["none"], counts["overlapping"], counts["distinct"])
    row(
        "all",
        *(f"{total[kind] / total.total():.1%}" for kind in ("none", "overlapping", "distinct")),
    )


def steadiness():
    header("change", "same partition", "files that change")
    changed = {"rows and columns shuffled": [], "three columns of noise": [], "5% of rows out": []}
    paths = [path for path in sorted((SHARED / "tables").iterdir()) if path.suffix != ".json"]
    for number, path in enumerate(paths):
        table, rng = load_table(path).frame, np.random.default_rng(number)
        labels, everything = covey.analyze(table).labels, np.arange(len(table))
        shuffled = rng.permutation(everything)
        noise = pl.DataFrame(rng.normal(size=(len(table), 3)), ["extra a", "extra b", "extra c"])
        kept = np.sort(shuffled[len(table) // 20 :])
        variants = [
            (table[shuffled].select(rng.permutation(table.columns).tolist()), shuffled),
            (table.hstack(noise), everything),
            (table[kept], kept),
        ]
        for names, (variant, positions) in zip(changed.values(), variants, strict=True):
            again = covey.analyze(variant).labels
            if adjusted_rand_score(labels[positions], again) < SAME_PARTITION:
                names.append(path.stem)
    for change, names in changed.items():
        row(change, f"{len(paths) - len(names)} of {len(paths)}", ", ".join(names))


def main():
    warnings.simplefilter("ignore", covey.CoveyWarning)
    if SHARED.is_dir():
        real_tables()
        labelled_sets()
        steadiness()
    generated_families()
    verdicts()


if __name__ == "__main__":
    main()
