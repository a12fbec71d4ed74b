"""Train the same SVM from a fraction of the rows."""

import time

from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import covey

rows, classes = make_moons(60_000, noise=0.15, random_state=0)
rows, new, classes, truth = train_test_split(rows, classes, test_size=5000, random_state=0)
covey.ReducedSVC().fit(rows[:5000], classes[:5000])  # the first call compiles or loads kernels

models = {
    "SVC": SVC(),
    "ReducedSVC": covey.ReducedSVC(),
    "one pass only": covey.ReducedSVC(refine=False),
}
for name, model in models.items():
    start = time.perf_counter()
    model.fit(rows, classes)
    seconds = time.perf_counter() - start
    kept = len(rows) if name == "SVC" else model.kept_.sum()
    print(f"{name:15}{kept:7,} rows {seconds:5.2f} s  {model.score(new, truth):.2%} right")
