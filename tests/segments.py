"""A generated table of customers in three clear segments, of 90, 60 and 30 rows."""

import numpy as np
import polars as pl

SEGMENTS = np.repeat([0, 1, 2], [90, 60, 30])
METHODS = {
    "auto": {},
    "kmeans": {"method": "kmeans"},
    "median": {"center": "median"},
    "medoid": {"center": "medoid"},
    "fuzzy": {"method": "fuzzy"},
    "dbscan": {"eps": 0.5},
    "hdbscan": {"min_cluster_size": 15},
    "hierarchical": {"method": "hierarchical"},
}


def customers(seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "name": [f"customer {number}" for number in range(len(SEGMENTS))],
            "Income (k$)": rng.normal(np.array([30, 80, 80])[SEGMENTS], 3).round(1),
            "spending": rng.normal(np.array([500, 200, 800])[SEGMENTS], 30).round(),
            "region": np.where(SEGMENTS == 2, "Coast", rng.choice(["Hill", "Town"], len(SEGMENTS))),
        }
    )


def places(seed=0):
    """The same segments as towns on the globe. The largest straddles the date line."""
    rng = np.random.default_rng(seed)
    latitude = rng.normal(np.array([-17, 48, 80])[SEGMENTS], 0.2)
    longitude = rng.normal(np.array([180, 2, 100])[SEGMENTS], 0.2)
    return pl.DataFrame({"lat": latitude, "lon": (longitude + 180) % 360 - 180})


def order_log(seed=0):
    """80 lapsed customers and 40 regular ones, and one line with no customer."""
    rng = np.random.default_rng(seed)
    orders = np.r_[rng.integers(2, 5, 80), rng.integers(15, 25, 40), 1]
    ids = pl.Series([*(f"L{n}" for n in range(80)), *(f"R{n}" for n in range(40)), None])
    owners = np.repeat(np.arange(121), orders)
    days = rng.integers(0, np.where(owners < 80, 100, 700))
    log = {
        "order_id": [f"A{number}" for number in range(len(owners))],
        "customer_id": ids.gather(owners),
        "order_date": np.datetime64("2024-01-01") + days,
        "category": rng.choice(["Books", "Games", "Tools"], len(owners)),
        "amount": rng.normal(np.where(owners < 80, 20, 90), 4).round(2),
    }
    return pl.DataFrame(log).sort("order_date", "order_id")
