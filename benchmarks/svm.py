"""`ReducedSVC.fit` against scikit-learn's `SVC.fit` with the same parameters. Columns are
standardised, skin's duplicates are removed, letter is A-M against N-Z, and 5,000 rows are held out.
"Agree" is the share of them that the two classify alike, and must be at least 99.9%. The random
start refines from a random sample instead of the outer rows. The second table stops after one pass
(`refine=False`), beside a random sample of the same size.
"""

import numpy as np
import polars as pl
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.harness import SHARED, best_time, blobs, header, row, seconds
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
    yield "4 far groups", *blobs(305_000, 8, 4, 14, seed=1), {}
    yield "2 groups, linear", *blobs(105_000, 10, 2, 9, seed=1), {"kernel": "linear"}
    yield "3 groups, cubic", *blobs(105_000, 6, 3, 14, seed=1), {"kernel": "poly", "coef0": 1}
    for cost in (10, 100):
        yield f"noisy moons, C={cost}", *make_moons(25_000, noise=0.2, random_state=1), {"C": cost}
    yield "overlapping groups", *blobs(20_000, 8, 2, 2, seed=1), {}
    yield "small", *make_moons(5200, noise=0.2, random_state=1), {}


def compare(name, rows, classes, settings):
    """Print the refined fits' line, and return the one-pass line."""
    order = np.random.default_rng(0).permutation(len(rows))
    new, rows = np.split(scale(rows)[order], [HELD_OUT])
    truth, classes = np.split(classes[order], [HELD_OUT])

    def fit(model):
        time, _ = best_time(lambda: model.fit(rows, classes), budget=0.3)
        return time, model, model.predict(new)

    theirs, full, expected = fit(SVC(**settings))
    ReducedSVC(**settings).fit(rows[:5000], classes[:5000])
    ours, model, predicted = fit(ReducedSVC(**settings))
    from_random, _, also_predicted = fit(ReducedSVC(start="random", **settings))
    agree = np.mean(predicted == expected)
    assert min(agree, np.mean(also_predicted == expected)) >= 0.999
    shares = f"{len(full.support_) / len(rows):.1%}", f"{model.kept_.mean():.1%}"
    ratios = f"{theirs / ours:.2f}x", f"{theirs / from_random:.2f}x"
    times = seconds(ours), seconds(theirs)
    row(name, f"{len(rows):,}", *shares, model.n_rounds_, f"{agree:.2%}", *times, *ratios)

    once, model, outer = fit(ReducedSVC(refine=False, **settings))
    *_, sampled = fit(ReducedSVC(refine=False, start="random", **settings))
    accuracies = (f"{np.mean(each == truth):.3f}" for each in (expected, outer, sampled))
    return name, f"{model.kept_.mean():.0%}", f"{theirs / once:.1f}x", *accuracies


def main():
    timings = "Covey", "SVC", "ratio", "from a random start"
    header("data", "rows", "support vectors", "kept", "fits", "agree", *timings)
    one_pass = [compare(*case) for case in cases()]
    header("data", "kept", "ratio", "accuracy of SVC", "of one pass", "of a random sample")
    for cells in one_pass:
        row(*cells)


if __name__ == "__main__":
    main()
