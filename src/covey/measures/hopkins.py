"""The Hopkins statistic: how far a table's rows are from filling their range uniformly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.parameters import check_cluster_count, check_number, check_seed
from covey.core.threads import map_blocks
from covey.engines.choose import open_rows
from covey.engines.rows import Part, Rows, table_range
from covey.geometry.neighbours import nearest_neighbours

_FEWEST_SAMPLES, _MOST_SAMPLES = 10, 250  # the default is a tenth of the rows, within these
_BLOCK_VALUES = 2**19


@dataclass(frozen=True)
class Hopkins:
    statistic: float  # near 0.5 for uniform rows, near 1 for clustered ones, less for regular ones
    p_value: float  # the chance that uniform rows score at least this
    n_samples: int
    power: float


def hopkins(
    X: Any, n_samples: int | None = None, power: float | str = 1, random_state: Any = 0
) -> Hopkins:
    """Compare the nearest rows of `n_samples` drawn rows with those of as many uniform points.

    Distances are raised to `power`; "d" means the number of columns. A high value says that the
    rows are not uniform, which is true of a single Gaussian too.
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
    # Measured from `high`, so that these differ from uniform rows generated with the same seed.
    uniform = high - (high - low) * rng.random((n_samples, columns))
    return compare_draws(rows, drawn, uniform, exponent)


def compare_draws(rows: Rows, drawn: Floats, uniform: Floats, power: float) -> Hopkins:
    """The statistic for these drawn rows and as many uniform points."""
    found = rows.gather(_two_nearest, np.concatenate([uniform, drawn]))
    nearest = np.concatenate([block for part in found for block in part], axis=1)
    nearest.sort()
    # A drawn row's nearest row is itself, so it takes the second.
    distances = np.r_[nearest[: len(uniform), 0], nearest[len(uniform) :, 1]]
    statistic, variance = _statistic(distances, power)
    p_value = math.erfc((statistic - 0.5) / math.sqrt(2 * variance)) / 2 if variance else 1.0
    return Hopkins(statistic, p_value, len(drawn), power)


def _two_nearest(part: Part, queries: Floats) -> list[Floats]:
    """For each block of the part's rows, each query's two least distances to them."""

    def search(start: int, stop: int) -> Floats:
        return nearest_neighbours(part.values[start:stop], min(2, stop - start), queries).distances

    block = max(_BLOCK_VALUES // queries.shape[1], 16 * len(queries))
    return map_blocks(search, len(part.values), block)


def _statistic(distances: Floats, power: float) -> tuple[float, float]:
    """The statistic and its variance, from the uniform points' distances and then the rows'.

    If the rows are uniform, any half of the distances could have been the uniform points'. The
    variance is the exact one over all such halves, for any power.
    """
    count = len(distances) // 2
    if distances.min() == distances.max():
        return 0.5, 0.0
    terms = (distances / distances.max()) ** power
    uniform, drawn = terms[:count].sum(), terms[count:].sum()
    squares = np.square(terms / (uniform + drawn) - 0.5 / count).sum()
    return float(uniform / (uniform + drawn)), float(squares * count / (4 * count - 2))
