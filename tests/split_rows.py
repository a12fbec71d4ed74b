"""A stand-in for a distributed engine, which shows that a method never needs its rows together."""

import numpy as np

from covey.engines.rows import LocalRows, Part


class SplitRows(LocalRows):
    """An array in three parts, which forget their scratch after every pass."""

    def __init__(self, values, weights=None):
        super().__init__(values, weights)
        self._runs = [run for run in np.array_split(np.arange(len(values)), 3) if len(run)]

    def gather(self, task, *arguments):
        return [task(Part(*self.take(run), start=run[0]), *arguments) for run in self._runs]

    def per_row(self, task, *arguments, dtype, width=None):
        result = np.concatenate(self.gather(task, *arguments))
        assert (result.dtype, result.shape[1:]) == (dtype, () if width is None else (width,))
        return result
