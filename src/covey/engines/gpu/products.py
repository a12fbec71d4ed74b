"""Squared distances as one float16 matrix product, to about the precision of a float32.

They are r^2 + c^2 - 2 x.y, with each value split into a large and a small float16, and each
squared length into three. That form cancels, so its error grows with the lengths, not the distance.
"""

import torch
import triton
import triton.language as tl
from torch.nn.functional import pad

from covey.engines.gpu.distances import PADDING

LONGEST = 128  # the squares of longer offsets would not fit a float16
_BLOCK = tl.constexpr(64)  # factors multiplied at once


def centred(points: torch.Tensor) -> torch.Tensor:
    """float64 offsets from the points' median, which outliers cannot drag."""
    sample = points[:: len(points) // 256 + 1].sort(dim=0).values
    return points - sample[len(sample) // 2].double()


def greatest_error(lengths: torch.Tensor, columns: int) -> torch.Tensor:
    """What each point can add to a product's error, given its squared length."""
    return (lengths + 1) * ((3 * columns + 2 * _BLOCK.value) * 2.0**-22)


def factors(offsets: torch.Tensor, lengths: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Two padded tables whose rows multiply to the sum of their `lengths` - 2 x.y."""
    high, low = _split(offsets, 2)
    pieces, ones = _split(lengths[:, None], 3), [torch.ones_like(high[:, :1])] * 3
    # Small terms come first, because tensor cores truncate each sum to the size of its total.
    left = [low, high, high, *pieces, *ones]
    right = [-2 * high, -2 * low, -2 * high, *ones, *pieces]
    spare = -(3 * offsets.shape[1] + 6) % _BLOCK.value
    return tuple(pad(torch.hstack(side), (0, spare, 0, PADDING)) for side in (left, right))


def _split(values: torch.Tensor, count: int) -> list[torch.Tensor]:
    """float16 pieces that add up to `values`, the largest first."""
    head = values.half()
    return [head] if count == 1 else [head, *_split(values - head, count - 1)]


@triton.jit
def first_factors(left: tl.tensor, rows: tl.tensor, COLUMNS: tl.constexpr) -> tl.tensor:
    """Pointers to the first block of the rows' factors, which a caller loads once."""
    WIDTH: tl.constexpr = (3 * COLUMNS + 6 + _BLOCK - 1) // _BLOCK * _BLOCK
    return left + rows[:, None].to(tl.int64) * WIDTH + tl.arange(0, _BLOCK)[None, :]


@triton.jit
def product_tile(
    head: tl.tensor, mine: tl.tensor, right: tl.tensor, others: tl.tensor, COLUMNS: tl.constexpr
) -> tl.tensor:
    """(rows, others) float32. `mine` is from `first_factors`, and `head` is what it points to."""
    theirs = first_factors(right, others, COLUMNS)
    squares = tl.dot(head, tl.load(theirs).T)
    for factor in range(_BLOCK, 3 * COLUMNS + 6, _BLOCK):
        squares = tl.dot(tl.load(mine + factor), tl.load(theirs + factor).T, squares)
    return squares
