"""Timing, data and tables that every benchmark shares."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SHARED = Path(__file__).parents[2] / "shared" / "data"


def best_time(call, budget=1.0, most=50):
    """The least time of a warm `call()`, and its result. It repeats until `budget` seconds pass.

    A call that takes the whole budget runs once, so warm it on a few rows first.
    """
    time.sleep(0.05)  # lets the last library's spinning threads go to sleep
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_alone(code):
    """The seconds and peak megabytes that `code` takes in a fresh process (Linux)."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code + report], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1000


def blobs(n, d, k, separation=10.0, seed=0, dtype=np.float64):
    """Unit Gaussians whose centres are typically `separation` apart in any number of columns."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(k, d)) * separation / np.sqrt(2 * d)
    labels = rng.integers(k, size=n)
    rows = rng.standard_normal((n, d), dtype=dtype)
    rows += centres.astype(dtype)[labels]
    return rows, labels


def real_rows(name):
    """The measurements of one table in ../shared/data/large, without its label."""
    import polars as pl

    table = pl.read_csv(SHARED / "large" / f"{name}.csv.gz")
    return np.ascontiguousarray(table.drop("label", strict=False).to_numpy(), dtype=np.float64)


def seconds(value):
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def race_cells(ours, *theirs):
    """The cells "time" and "ratio", from Covey's seconds and those of its peers."""
    return seconds(ours), f"{min(theirs) / ours:.1f}x"


def header(*names):
    """Start a Markdown table, ready for the docs."""
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
