"""Covey reads a generated log of 500,000 customers' orders, recognises its columns and rolls it up.
Polars reads and groups it, given each column's role. Their numbers of orders and totals must be
equal.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import best_time, header, row, seconds
from covey.files.read import load_table
from covey.prepare.rollup import merge_partitions, plan_rollup, sum_partition

CATEGORIES = ["Books", "Clothes", "Food", "Garden", "Music", "Shoes", "Tools", "Toys"]


def generate(lines, ids):
    rng = np.random.default_rng(0)
    order = np.arange(lines) * 2 // 5
    orders = order[-1] + 1
    signs = np.where(rng.random(orders) < 0.02, -1, 1)
    log = pl.DataFrame(
        {
            "order_id": order + 1_000_000,
            "customer_id": rng.integers(1, lines // 20, orders)[order],
            "date": pl.Series(19_700 + order * 730 // orders).cast(pl.Date),
            "category": pl.Series(CATEGORIES).gather(rng.integers(len(CATEGORIES), size=lines)),
            "quantity": rng.integers(1, 6, lines) * signs[order],
            "unit_price": rng.lognormal(2, 1, lines).round(2) + 0.25,
        }
    ).with_columns(pl.col("unit_price").round(2))
    if ids == "text":
        log = log.with_columns(
            order_id=pl.format("SO-{}", "order_id"), customer_id=pl.format("C-{}", "customer_id")
        )
    return log


def with_polars(path):
    amount, bought = pl.col("amount"), pl.col("amount") >= 0
    in_category = {
        name: amount.filter(bought & (pl.col("category") == name)).sum() for name in CATEGORIES
    }
    log = pl.read_csv(path, schema_overrides={"date": pl.Date})
    return (
        log.with_columns(amount=pl.col("quantity") * pl.col("unit_price"))
        .group_by("customer_id")
        .agg(
            first=pl.col("date").filter(bought).min(),
            last=pl.col("date").filter(bought).max(),
            orders=pl.col("order_id").filter(bought).n_unique(),
            total=amount.sum(),
            **in_category,
        )
    )


def with_covey(path):
    table = load_table(path)
    rollup = plan_rollup(table, None)
    return merge_partitions(rollup, [sum_partition(rollup, table)]).frame


def main(lines=10_000_000):
    header("IDs", "lines", "time", "times as long as Polars")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for ids in ("numbers", "text"):
            generate(20_000, ids).write_csv(path)
            with_polars(path), with_covey(path)
            generate(lines, ids).write_csv(path)
            peer, expected = best_time(lambda: with_polars(path), budget=lines / 2e6)
            ours, found = best_time(lambda: with_covey(path), budget=lines / 2e6)
            expected = expected.filter(pl.col("orders") > 0).sort("customer_id")
            assert found["number of orders"].equals(expected["orders"])
            np.testing.assert_allclose(found["total amount"], expected["total"], atol=1e-6)
            row(ids, f"{lines:,}", seconds(ours), f"{ours / peer:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
