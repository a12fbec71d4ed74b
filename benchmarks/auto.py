"""A score is the ARI of `covey.analyze` with the known classes. The real tables are analysed with
no options. The benchmark sets are those of up to 10,000 rows in half of Gagolewski's suite
(SoftwareX 20, 2022), unscaled, without their noise rows, and scored against their best reference
labelling. `auto` was tuned on these tables and sets, and on other draws of the generated families,
so new data may score less.

A changed table keeps its partition if the ARI is at least 0.8. The tables without clusters are
generated, in 13 kinds, with 50 to 1,000,000 rows and 1 to 20 columns.
"""

import sys
import warnings
from collections import defaultdict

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


def note(name, result, *scores):
    """Shows one table's answer to whoever runs the benchmark. Only stdout goes into the docs."""
    figures = (f"{each:.2f}" for each in scores)
    levels = [level.k for level in result.levels]
    print(name, result.method, result.k, levels, result.verdict, *figures, file=sys.stderr)


def mean(scores):
    return f"{np.mean(list(scores.values())):.3f}"


def listed(scores):
    return ", ".join(f"{name} {scores[name]:.2f}" for name in sorted(scores, key=scores.get))


def real_tables():
    """Prints the mean scores. Returns each table's score, and the tables that were called none."""
    unaided, best, told, called_none = {}, {}, {}, []
    for path in sorted((SHARED / "classes").glob("*.csv.gz")):
        name, table = path.name.split(".")[0], pl.read_csv(path, infer_schema_length=None)
        classes, table = table["known_class"].rank("dense").to_numpy(), table.drop("known_class")
        result, k = covey.analyze(table), int(classes.max())
        levels = {level.k: score([classes], level.labels) for level in result.levels}
        unaided[name], best[name] = levels[result.k], max(levels.values())
        if k not in levels:
            levels[k] = score([classes], covey.analyze(table, k=k).labels)
        told[name] = levels[k]
        if result.verdict == "none":
            called_none.append(name)
        note(name, result, unaided[name], best[name], told[name])
    row(f"{len(unaided)} real tables", mean(unaided))
    row("the same, taking the best level", mean(best))
    row("the same, given k", mean(told))
    return unaided, called_none


def labelled_sets():
    """Prints the mean score. Returns each set's score, and the sets that were called none."""
    scores, called_none = {}, []
    for path in sorted((SHARED / "labelled").glob("*.csv.gz")):
        name, table = path.name.split(".")[0], pl.read_csv(path, infer_schema_length=None)
        if len(table) <= 10_000:
            X, references = table.select("^x.*$").to_numpy(), table.drop("^x.*$").to_numpy().T
            result = covey.analyze(X, scale="none")
            scores[name] = score(references - 1, result.labels)
            if result.verdict == "none":
                called_none.append(name)
            note(name, result, scores[name])
    row(f"{len(scores)} benchmark sets", mean(scores))
    return scores, called_none


def generated_families():
    scores = {}
    for number, (name, draw) in enumerate(families.CLUSTERED.items()):
        X, truth = draw(np.random.default_rng([2, number, 0]))
        scores[name] = score([truth], covey.analyze(X, scale="none").labels)
    row(f"{len(scores)} generated families", mean(scores))
    return scores


def known_classes():
    header("data", "mean score")
    (tables, tables_none), (sets, sets_none) = real_tables(), labelled_sets()
    weak = {name: value for name, value in (sets | generated_families()).items() if value < 0.8}
    print(f"\n- The real tables, from the weakest: {listed(tables)}.")
    print(f"- The sets and families that score below 0.8: {listed(weak)}.")
    print(f"- Have classes, but get the verdict `none`: {', '.join(tables_none + sets_none)}.")


def verdicts():
    found = defaultdict(list)
    for number, (name, draw) in enumerate(families.UNCLUSTERED_COLUMNS.items()):
        for n, d in SHAPES + [shape for kind, *shape in LARGE if kind == name]:
            columns = draw(np.random.default_rng([3, number, n, d]), n, d)
            table = pl.DataFrame(columns, [f"c{place}" for place in range(len(columns))])
            found[covey.analyze(table).verdict].append(name)
    total = sum(map(len, found.values()))
    header("verdict on tables without clusters", "share", "kinds misjudged")
    for verdict in ("none", "overlapping", "distinct"):
        misjudged = "" if verdict == "none" else "; ".join(dict.fromkeys(found[verdict]))
        row(verdict, f"{len(found[verdict]) / total:.1%}", misjudged)


def steadiness():
    header("change to an everyday table", "keep their partition", "do not")
    changed = {"rows and columns shuffled": [], "three columns of noise": [], "5% fewer rows": []}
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
    known_classes()
    steadiness()
    verdicts()


if __name__ == "__main__":
    main()
