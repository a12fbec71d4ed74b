"""The interface between methods and engines: a table's rows, wherever they are held."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.extremes import column_extremes

Result = TypeVar("Result")
Task = TypeVar("Task", bound=Callable[..., Any])


@dataclass(eq=False)
class Part:
    """Consecutive rows in one place: a whole local table, a Dask partition, or rows on a GPU."""

    values: Any  # (rows, columns), checked
    weights: Any = None  # (rows,) float64, or None when every row counts once
    start: int = 0  # the position of the first row in the whole table
    # What one pass leaves to speed up the next. An engine may lose it at any time.
    scratch: dict[Any, Any] = field(default_factory=dict)
    device: Any = None  # the GPU that works on the part, or None for the CPU


def gpu_version(module: str) -> Callable[[Task], Task]:
    """Mark a function that has a GPU version, under the same name in `module`.

    That runs instead if the first argument, a Part or Rows, has a `device`. Only then is `module`
    imported, and PyTorch with it.
    """

    def mark(task: Task) -> Task:
        @wraps(task)
        def dispatch(rows: "Part | Rows", *arguments: Any) -> Any:
            version = task if rows.device is None else getattr(import_module(module), task.__name__)
            return version(rows, *arguments)

        return cast(Task, dispatch)

    return mark


class Rows(ABC):
    """Runs passes over a table. Methods own their loops, and send only module-level tasks."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    device: Any = None  # as a Part's

    def require_fixed_order(self) -> None:  # noqa: B027  (only Dask can fail this)
        """Raise unless every pass sees the rows in one order, as matching by position needs."""

    @abstractmethod
    def gather(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The small result of `task(part, *arguments)` for each part that has rows, in order."""

    @abstractmethod
    def per_row(
        self, task: Callable[..., Any], *arguments: Any, dtype: Any, width: int | None = None
    ) -> Any:
        """`task(part, *arguments)` gives a value, or `width` of them, for each row of the part.

        They stay with the engine, as one NumPy array, lazy Dask array or tensor.
        """

    @abstractmethod
    def take(self, positions: Ints) -> tuple[Floats, Floats | None]:
        """The rows at ascending `positions`, and their weights, as NumPy arrays."""


class LocalRows(Rows):
    """A checked array in memory. It is one part, and each task spreads its blocks over threads."""

    def __init__(self, values: Any, weights: Floats | None = None) -> None:
        self.part = Part(values, weights)
        self.shape, self.dtype = values.shape, values.dtype

    def gather(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [task(self.part, *arguments)]

    def per_row(
        self, task: Callable[..., Any], *arguments: Any, dtype: Any, width: int | None = None
    ) -> Any:
        return task(self.part, *arguments)

    def take(self, positions: Ints) -> tuple[Floats, Floats | None]:
        weights = self.part.weights
        return self.part.values[positions], None if weights is None else weights[positions]


def table_range(rows: Rows) -> tuple[Floats, Floats]:
    """Each column's least and greatest values, as float64."""
    lows, highs = zip(*rows.gather(column_range), strict=True)
    return reduce(np.minimum, lows), reduce(np.maximum, highs)


@gpu_version("covey.engines.gpu.rows")
def column_range(part: Part) -> tuple[Floats, Floats]:
    return column_extremes(part.values)
