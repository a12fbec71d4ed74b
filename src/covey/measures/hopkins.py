"""The Hopkins statistic: how far a table's rows are from filling their range uniformly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.parameters import check_cluster_count, check_number, check_seed
from covey.core.threads import map_blocks
from covey.engines.choose import open_rows
from covey.engines.rows import Part, Rows
from covey.geometry.neighbours import nearest_neighbours
from covey.methods.kmeans.origin import table_range

_FEWEST_SAMPLES, _MOST_SAMPLES = 10, 250  # the default is a tenth of the rows, within these
_BLOCK_VALUES = 2**19


@dataclass(frozen=True)
class Hopkins:
    statistic: float  # near 0.5 for uniform rows, near 1 for clumped ones, less for regular ones
    p_value: float  # the chance that uniform rows score at least this
    n_samples: int
    power: float


def hopkins(
    X: Any, n_samples: int | None = None, power: float | str = 1, random_state: Any = 0
) -> Hopkins:
    """Compare the nearest rows of `n_samples` drawn rows with those of as many uniform points.

    Distances are raised to `power`; "d" means the number of columns. A high value says that the
    rows are not uniform, which one round cloud is not either.
    """
    rows = open_rows(X)
    rng = check_seed(random_state)
    count, columns = rows.shape
    if count < 2:
        raise CoveyError(f"The Hopkins statistic needs at least 2 rows, not {count}.")
    if n_samples is None:
        n_samples = min(max(count // 10, _FEWEST_SAMPLES), _MOST_SAMPLES, count)
    n_samples = check_cluster_count(n_samples, count, "n_samples")
    exponent = columns if power == "d" else check_number(power, 'power, unless "d",', strict=True)
    positions = rng.choice(count, n_samples, replace=False)
    positions.sort()
    drawn, _ = rows.take(positions)
    low, high = table_range(rows)
    # From the top down, or rows generated from the same seed would coincide with these points.
    uniform = high - (high - low) * rng.random((n_samples, columns))
    return compare_draws(rows, drawn, uniform, exponent)


def compare_draws(rows: Rows, drawn: Floats, uniform: Floats, power: float) -> Hopkins:
    """The statistic for these drawn rows and as many uniform points."""
    found = rows.gather(_two_nearest, np.concatenate([uniform, drawn]))
    nearest = np.concatenate([block for part in found for block in part], axis=1)
    nearest.sort()
    statistic, variance = _statistic(nearest, float(power), np.empty(len(nearest)))
    p_value = math.erfc((statistic - 0.5) / math.sqrt(2 * variance)) / 2 if variance else 1.0
    return Hopkins(statistic, p_value, len(drawn), power)


def _two_nearest(part: Part, queries: Floats) -> list[Floats]:
    """For each block of the part's rows, each query's two least distances to them."""

    def search(start: int, stop: int) -> Floats:
        return nearest_neighbours(part.values[start:stop], min(2, stop - start), queries).distances

    block = max(_BLOCK_VALUES // queries.shape[1], 16 * len(queries))
    return map_blocks(search, len(part.values), block)


@kernel
def _statistic(nearest: Floats, power: float, terms: Floats) -> tuple[float, float]:
    """With its variance, from the ascending distances of the uniform points, then the rows.

    Among uniform rows both kinds of distance are alike, so any half of them could have been the
    uniform points'. The variance is the exact one over all such halves, for any power.
    """
    count, least, largest = len(terms) // 2, np.inf, 0.0
    for draw in range(len(terms)):
        terms[draw] = nearest[draw, 0 if draw < count else 1]  # a row's very nearest is itself
        least, largest = min(least, terms[draw]), max(largest, terms[draw])
    if least == largest:
        return 0.5, 0.0
    uniform = whole = squares = 0.0
    for draw in range(len(terms)):
        terms[draw] = (terms[draw] / largest) ** power
        whole += terms[draw]
        uniform = whole if draw < count else uniform
    for term in terms:
        squares += (term / whole - 0.5 / count) ** 2
    return uniform / whole, squares * count / (4 * count - 2)
