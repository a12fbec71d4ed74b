"""Picks the engine for a caller's data."""

from typing import Any

from covey.compute.checks import check_choice, check_rows, check_weights
from covey.engines.rows import LocalRows, Rows

ENGINES = ("local",)


def open_rows(X: Any, weights: Any = None, engine: str | None = None) -> Rows:
    """Check `X` and hand it to `engine`, or to the engine that its type selects."""
    if isinstance(X, Rows):
        return X
    if engine is not None:
        check_choice(engine, "engine", ENGINES)
    values = check_rows(X)
    return LocalRows(values, check_weights(weights, len(values)))
