"""Whole processes with empty caches, so that each compiles all that it needs. The peer is
fast_hdbscan's import and first fit, on the same 5,000 x 3 rows. A second Covey process follows on
the cache that the first one left.
"""

import os
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import blobs, header, row, run_alone, seconds

ROWS = "import numpy; X = numpy.loadtxt({table!r}, delimiter=',', skiprows=1)\n"
PEER = ROWS + "import fast_hdbscan; fast_hdbscan.HDBSCAN(min_cluster_size=20).fit(X)"
JOBS = {
    "covey analyze": "import covey; covey.analyze({table!r}).save({table!r} + '.out')",
    "KMeans.fit": ROWS + "import covey; covey.KMeans(5).fit(X)",
    "HDBSCAN.fit": ROWS + "import covey; covey.HDBSCAN(20).fit(X)",
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        pl.DataFrame(blobs(5000, 3, 5)[0], list("abc")).write_csv(table)
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "numba"))
        peer, _ = run_alone(PEER.format(table=str(table)))
        header("job", "first run", "over fast_hdbscan's", "second run")
        row("fast_hdbscan", seconds(peer), "", "")
        for name, code in JOBS.items():
            os.environ["COVEY_CACHE_DIR"] = str(Path(folder, name))
            first, second = (run_alone(code.format(table=str(table)))[0] for _ in range(2))
            row(name, seconds(first), f"{first / peer:.2f}", seconds(second))


if __name__ == "__main__":
    main()
