"""`covey analyze` runs on Mall_Customers.csv and then on "CC GENERAL.csv". With an empty cache, it
compiles all that it needs. The bare script reads the first file with pandas, scales it, fits
scikit-learn's `KMeans` and writes the labels.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED, header, row, run_alone, seconds

TABLES = [SHARED / "tables" / name for name in ("Mall_Customers.csv", "CC GENERAL.csv")]
ANALYZE = "from covey.cli import main; main(['analyze', {table!r}, '--out', {out!r}])"
BARE = """
import pandas
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale
table = pandas.read_csv({table!r})
table["cluster"] = KMeans(5).fit_predict(scale(table.select_dtypes("number")))
table.to_csv({out!r})
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["COVEY_CACHE_DIR"] = str(Path(folder, "cache"))
        script = BARE.format(table=str(TABLES[0]), out=str(Path(folder, "bare.csv")))
        bare = min(run_alone(script)[0] for _ in range(2))
        jobs = [ANALYZE.format(table=str(t), out=str(Path(folder, t.stem))) for t in TABLES]
        header("run", *(table.name for table in TABLES), "both, divided by the bare script")
        row("bare script", seconds(bare), "", "")
        for name in ("empty cache", "full cache"):
            times = [run_alone(job)[0] for job in jobs]
            row(name, *map(seconds, times), f"{sum(times) / bare:.1f}x")


if __name__ == "__main__":
    main()
