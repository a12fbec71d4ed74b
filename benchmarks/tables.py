"""Covey reads a CSV file of ten columns, chooses the columns and scales them. Polars only reads it,
and must get the same numbers. Memory leaves out the imports, and is a multiple of the table's size
in float64.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import best_time, header, row, run_alone, seconds
from covey.files.read import load_table
from covey.prepare import prepare_table

IMPORTS = "from covey.prepare import prepare_table; from covey.files.read import load_table"
DECIMAL_COMMAS = {"separator": ";", "decimal_comma": True}
# Each job's name, rows, decimals, and the options that Polars needs to be told.
JOBS = [
    ("decimals", 5_000_000, 4, {}),
    ("whole numbers", 5_000_000, 0, {}),
    ("decimals", 200, 4, {}),
    ("decimal commas", 1_000_000, 2, DECIMAL_COMMAS),
]


def generate(rows, decimals):
    values = np.random.default_rng(0).normal(5, 1, (10, rows))
    values[:4] = np.exp(values[:4])
    values = values.round(decimals) if decimals else (100 * values).astype(np.int64)
    return pl.DataFrame({f"measure {place}": column for place, column in enumerate(values)})


def compare(path, options):
    peer, expected = best_time(lambda: pl.read_csv(path, **options), budget=3)
    ours, matrix = best_time(lambda: prepare_table(load_table(path)).values, budget=5)
    assert load_table(path).frame.equals(expected)
    assert matrix.shape == expected.shape
    return peer, ours


def main():
    _, at_start = run_alone(IMPORTS)
    header("file", "rows", "time", "times as long as Polars", "memory")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, rows, decimals, options in JOBS:
            generate(rows, decimals).write_csv(path, **options)
            peer, ours = compare(path, options)
            memory = ""
            if rows >= 1_000_000:
                _, peak = run_alone(f"{IMPORTS}; prepare_table(load_table({str(path)!r})).values")
                memory = f"{(peak - at_start) / (rows * 80 / 1e6):.1f}x"
            row(name, f"{rows:,}", seconds(ours), f"{ours / peer:.1f}", memory)


if __name__ == "__main__":
    main()
