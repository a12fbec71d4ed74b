"""Picks the engine for a caller's data."""

from typing import Any

from covey.core.checks import check_rows, check_weights
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice
from covey.engines.rows import LocalRows, Rows

ENGINES = ("local", "dask", "gpu")


def choose_engine(X: Any, engine: str | None) -> str:
    """`engine` if it is given, or else the one that the type of `X` selects."""
    if engine is not None:
        return check_choice(engine, "engine", ENGINES)
    if isinstance(X, Rows):
        return "local" if isinstance(X, LocalRows) else "dask" if X.device is None else "gpu"
    if hasattr(type(X), "__dask_graph__"):
        return "dask"
    return "gpu" if getattr(X, "is_cuda", None) is True else "local"


def open_rows(X: Any, weights: Any = None, engine: str | None = None) -> Rows:
    """Check `X` and hand it to `engine`, or to the engine that its type selects."""
    if isinstance(X, Rows):
        return X
    engine = choose_engine(X, engine)
    if engine == "dask":
        from covey.engines.dask.rows import DaskRows

        return DaskRows(X, weights)
    if engine == "gpu":
        from covey.engines.gpu.rows import GpuRows

        return GpuRows(X, weights)
    values = check_rows(X)
    return LocalRows(values, check_weights(weights, len(values)))


def choose_device(X: Any, engine: str | None) -> Any:
    """For a method that needs all its rows in one Part: that part's GPU, or None for the CPU."""
    engine = choose_engine(X, engine)
    if engine == "dask":
        raise CoveyError(
            "This method cannot be fitted on the 'dask' engine. Fit it on a sample in memory, and "
            "pass the Dask collection to predict."
        )
    if engine == "local":
        return None
    from covey.engines.gpu.device import find_device

    return find_device(X)
