"""`ReducedSVC` against scikit-learn's `SVC`, on standardised columns. They must classify at least
99.9% of 5,000 held-out rows alike. The next columns give the ratios with `start="random"` and with
`refine=False`. The last gives three accuracies: of `SVC`, of `refine=False`, and of an SVM on a
random sample of the same size.
"""

import numpy as np
import polars as pl
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.harness import SHARED, best_time, blobs, header, row
from covey import ReducedSVC

HELD_OUT = 5000


def real_table(name):
    table = pl.read_csv(SHARED / "large" / f"{name}.csv.gz")
    if name == "skin":
        table = table.unique(maintain_order=True)
    classes = table["label"].to_numpy()
    return table.drop("label").to_numpy(), classes <= "M" if name == "letter" else classes


def cases():
    for name in ("shuttle", "skin", "letter"):
        yield f"{name}, C=10", *real_table(name), {"C": 10}
    yield "moons", *make_moons(105_000, noise=0.17, random_state=1), {}
    yield "6 groups", *blobs(105_000, 16, 6, 8, seed=1), {}
    for cost in (10, 100):
        yield f"noisy moons, C={cost}", *make_moons(25_000, noise=0.2, random_state=1), {"C": cost}
    yield "overlapping groups", *blobs(20_000, 8, 2, 2, seed=1), {}
    yield "small", *make_moons(5200, noise=0.2, random_state=1), {}


def compare(name, rows, classes, settings):
    order = np.random.default_rng(0).permutation(len(rows))
    new, rows = np.split(scale(rows)[order], [HELD_OUT])
    truth, classes = np.split(classes[order], [HELD_OUT])

    def fit(model):
        time, _ = best_time(lambda: model.fit(rows, classes), budget=0.3)
        return time, model, model.predict(new)

    theirs, full, expected = fit(SVC(**settings))
    ReducedSVC(**settings).fit(rows[:5000], classes[:5000])
    ours, _, predicted = fit(ReducedSVC(**settings))
    from_random, _, also_predicted = fit(ReducedSVC(start="random", **settings))
    assert min(np.mean(each == expected) for each in (predicted, also_predicted)) >= 0.999
    once, _, outer = fit(ReducedSVC(refine=False, **settings))
    *_, sampled = fit(ReducedSVC(refine=False, start="random", **settings))

    support = f"{len(full.support_) / len(rows):.1%}"
    ratios = f"{theirs / ours:.2f}x", f"{theirs / from_random:.2f}x", f"{theirs / once:.1f}x"
    accuracies = ", ".join(f"{np.mean(each == truth):.3f}" for each in (expected, outer, sampled))
    row(name, f"{len(rows):,}", support, *ratios, accuracies)


def main():
    header("data", "rows", "support vectors", "ratio", "random start", "unrefined", "accuracies")
    for case in cases():
        compare(*case)


if __name__ == "__main__":
    main()
