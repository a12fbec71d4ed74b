"""Recognises embedding vectors that come as a plain array, or as numbered columns."""

import re

import numpy as np
import polars as pl

from covey.core.arrays import Floats
from covey.files.words import numbered_series

_MIN_SIZE = 16
_PROBED_ROWS = 100
# Sizes that models have, and other tables seldom do.
_MODEL_SIZES = (300, 384, 512, 768, 1024, 1280, 1536, 2048, 3072, 4096)
_COMPONENT_NAME = re.compile(r"(?i)emb|vec")


def are_embeddings(rows: Floats) -> bool:
    """Whether rows all have length 1, or have a model's size and components that are all alike."""
    if rows.dtype.kind != "f" or rows.shape[1] < _MIN_SIZE or len(rows) < 2:
        return False
    probe = rows[:: len(rows) // _PROBED_ROWS + 1].astype(np.float64)
    probe = probe[np.isfinite(probe).all(axis=1) & probe.any(axis=1)]
    if len(probe) < 2 or np.abs(probe).max() > 1e3 or (probe == probe.round()).all():
        return False
    if (np.abs(np.linalg.norm(probe, axis=1) - 1) < 0.01).all():
        return True
    narrow, wide = np.quantile(probe.std(axis=0), [0.1, 0.9])
    are_alike = wide < 2 * narrow and 0.4 < np.mean(probe < 0) < 0.6
    return bool(rows.shape[1] in _MODEL_SIZES and are_alike)


def component_columns(sample: pl.DataFrame, names: list[str]) -> list[str]:
    """Those of `names`, such as x1 to x384, that together hold a vector, if any do."""
    dtypes = sample.schema
    series = max(numbered_series(n for n in names if dtypes[n].is_float()), key=len, default=[])
    if len(series) < _MIN_SIZE:
        return []
    probe = sample[series][np.arange(0, sample.height, sample.height // _PROBED_ROWS + 1)]
    return series if _COMPONENT_NAME.search(series[0]) or are_embeddings(probe.to_numpy()) else []


def unit_rows(rows: Floats) -> None:
    """Scale each row to length 1, in place. A row of zeros stays as it is."""
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
    rows /= np.where(largest > 0, largest, 1)  # so that the squares are finite
    rows /= np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1))[:, None]
