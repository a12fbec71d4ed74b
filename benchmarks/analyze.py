"""Each job is a whole process that reads a CSV file with five generated clusters, which the ARI is
measured against. The peer is the usual script: it reads with pandas, standardises, runs
scikit-learn's k-means with ten starts for k = 2 to 10, keeps the best silhouette on 10,000 sampled
rows, and writes a CSV file and a plot. To assign rows, it loads that model, predicts and writes a
CSV file.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import blobs, header, race_cells, row, run_alone, seconds

COLUMNS, GROUPS = 10, 5

USUAL_ANALYSIS = """
import pickle, matplotlib, pandas as pd
matplotlib.use("Agg")
import matplotlib.pyplot as plt
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler
table = pd.read_csv({table!r})
scaler = StandardScaler()
X = scaler.fit_transform(table.to_numpy())
fits = [KMeans(k, n_init=10, random_state=0).fit(X) for k in range(2, 11)]
best = max(fits, key=lambda fit: silhouette_score(X, fit.labels_, sample_size=10_000))
table.assign(cluster=best.labels_).to_csv({out!r} + "/usual.csv", index=False)
plt.scatter(X[:10_000, 0], X[:10_000, 1], c=best.labels_[:10_000], s=4)
plt.savefig({out!r} + "/usual.png")
pickle.dump((scaler, best), open({out!r} + "/usual.pickle", "wb"))
"""
USUAL_ASSIGNMENT = """
import pickle, pandas as pd
scaler, model = pickle.load(open({out!r} + "/usual.pickle", "rb"))
table = pd.read_csv({table!r})
labels = model.predict(scaler.transform(table.to_numpy()))
table.assign(cluster=labels).to_csv({out!r} + "/usual.csv", index=False)
"""


def covey(*arguments):
    return run_alone(f"from covey.cli import main\nmain({list(map(str, arguments))})")


def write_table(path, rows, columns=COLUMNS):
    values, groups = blobs(rows, columns, GROUPS, seed=rows)
    values = (values + 20) * np.geomspace(1, 1000, columns)
    pl.DataFrame(values, [f"m{column}" for column in range(columns)]).write_csv(
        path, float_precision=3
    )
    return groups


def agreement(path, groups):
    labels = pl.read_csv(path, columns=["cluster"])["cluster"]
    return f"{adjusted_rand_score(groups, labels):.3f}"


def compare(out, rows):
    table = out / "table.csv"
    groups = write_table(table, rows)
    jobs = [
        ("analyze", USUAL_ANALYSIS, ["analyze", table, "--out", out]),
        (
            "assign",
            USUAL_ASSIGNMENT,
            ["assign", out / "model.covey", table, "--out", out / "clusters.csv"],
        ),
    ]
    for name, script, arguments in jobs:
        ours = min(covey(*arguments)[0] for _ in range(2))  # the first may compile
        code = script.format(table=str(table), out=str(out))
        usual = min(run_alone(code)[0] for _ in range(2 if rows < 1000 else 1))
        answers = [agreement(out / file, groups) for file in ("clusters.csv", "usual.csv")]
        row(name, f"{rows:,} x {COLUMNS}", *race_cells(ours, usual), *answers)


def grow(out, rows, columns, *variants):
    table, written = out / "table.csv", out / "clusters.csv"
    groups = write_table(table, rows, columns)
    jobs = {
        " ".join(["analyze", *more]): ["analyze", table, "--out", out, *more] for more in variants
    }
    jobs["assign"] = ["assign", out / "model.covey", table, "--out", written]
    for name, arguments in jobs.items():
        taken, megabytes = covey(*arguments)
        costs = seconds(taken), f"{megabytes:.0f} MB"
        row(name, f"{rows:,} x {columns:,}", *costs, agreement(written, groups))


def main():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        header("command", "size", "time", "ratio", "ARI", "script's ARI")
        for rows in (300, 1_000_000):
            compare(out, rows)

        auto, fuzzy = [], ["--method", "fuzzy"]
        write_table(out / "table.csv", 20_000)
        covey("analyze", out / "table.csv", "--out", out, *fuzzy)  # so that no run below compiles
        write_table(out / "table.csv", 1000, 2000)
        covey("analyze", out / "table.csv", "--out", out)
        header("command", "size", "time", "memory", "ARI")
        grow(out, 200_000, COLUMNS, auto)
        grow(out, 2_000_000, COLUMNS, fuzzy, auto)
        grow(out, 1000, 20_000, auto)


if __name__ == "__main__":
    main()
