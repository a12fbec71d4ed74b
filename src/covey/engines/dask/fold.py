"""Combines the partitions' results on the workers, so that only one reaches the client."""

from collections.abc import Callable
from typing import Any

import dask

_FAN_IN = 16


def fold(combine: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    """`combine` takes a list of results, Delayed here, and gives one of the same kind."""
    while True:
        runs = range(0, len(results), _FAN_IN)
        results = [dask.delayed(combine)(results[start : start + _FAN_IN]) for start in runs]
        if len(results) == 1:
            return results[0].compute(optimize_graph=False)
