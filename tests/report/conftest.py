from functools import cache

import numpy as np
import polars as pl
import pytest

import covey

AWKWARD_COLUMNS = ["가격.원 [a]", '销售 "x"\\', "</script><img src=x onerror=alert(1)>"]
OPTIONS = {
    "kmeans": {},
    "fuzzy": {"k": 3},
    "hierarchical": {"k": 3},
    "dbscan": {"eps": 0.5, "min_samples": 4},
}


@pytest.fixture(scope="session")
def shops():
    """Groups of 30, 20 and 10 rows and one stray, with names that could pass for markup."""
    rng = np.random.default_rng(0)
    centres = np.repeat([[10, 10, 50], [30, 10, 20], [20, 40, 30]], [30, 20, 10], axis=0)
    rows = np.vstack([centres + rng.normal(size=centres.shape), [[2, 19, 58]]]).round(2)
    names = [f"<b>강남 {chr(0x4E00 + row)}</b>" for row in range(len(rows))]
    return pl.DataFrame({"name": names, **dict(zip(AWKWARD_COLUMNS, rows.T, strict=True))})


@pytest.fixture(scope="session")
def analysed(shops):
    """The analysis of `shops` by a named method."""
    return cache(
        lambda method: covey.analyze(shops, method=method, scale="standard", **OPTIONS[method])
    )
