"""From an order log to segments in production: find them, refresh them, and run them in SQL."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

import covey


def order_log(seed):
    """600 generated customers who have lapsed, buy now and then, or often place large orders."""
    rng = np.random.default_rng(seed)
    kinds = np.repeat([0, 1, 2], [300, 200, 100])
    customers = np.repeat(np.arange(600), rng.poisson(np.array([1, 8, 25])[kinds]) + 1)
    kind = kinds[customers]
    days = rng.integers(0, np.array([90, 365, 365])[kind])
    return pl.DataFrame(
        {
            "customer_id": customers + 1000,
            "order_date": (np.datetime64("2026-01-01") + days).astype(str),
            "amount": rng.gamma(20, np.array([1, 2, 6])[kind]).round(2),
        }
    )


result = covey.analyze(order_log(0), k=3, names=["Lapsed", "Regular", "Best"])
print(result.profile_table())

later = order_log(1)
refreshed = covey.analyze(later, like=result.model)
print("Refreshed:", {profile.name: profile.size for profile in refreshed.profiles})

with closing(sqlite3.connect(":memory:")) as database:
    database.execute("CREATE TABLE orders (customer_id, order_date, amount)")
    database.executemany("INSERT INTO orders VALUES (?, ?, ?)", later.rows())
    query = result.model.to_sql("orders", dialect="sqlite")
    counts = database.execute(f"SELECT cluster_name, COUNT(*) FROM ({query}) GROUP BY cluster")
    print("In SQL:", dict(counts))
