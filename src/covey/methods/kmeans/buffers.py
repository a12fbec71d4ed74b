"""Scratch for one block of rows, which each thread keeps from pass to pass.

Fresh arrays of this size cost a page fault for every few hundred rows, above all on Dask workers.
"""

from threading import local

import numpy as np

from covey.geometry.tiles import TILE

MOST_BLOCK_ROWS = 2**16


class _Buffers(local):
    def __init__(self) -> None:
        size = MOST_BLOCK_ROWS + TILE  # kernels read and write whole tiles
        self.due, self.grouped, self.ranks = np.empty((3, size), np.uint32)
        self.nearest, self.leads = np.empty(size, np.int64), np.empty(size)
        self.moves = np.empty((size, 3), np.uint32)


BUFFERS = _Buffers()
