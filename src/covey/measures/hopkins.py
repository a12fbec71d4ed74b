"""The Hopkins statistic: how far a table's rows are from filling their range uniformly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.compute.checks import check_cluster_count, check_number, check_seed
from covey.compute.neighbours import nearest_neighbours
from covey.compute.threads import map_blocks
from covey.engines.choose import open_rows
from covey.engines.rows import Part, Rows
from covey.errors import CoveyError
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
    drawn, _ = rows.take(np.sort(rng.choice(count, n_samples, replace=False)))
    low, high = table_range(rows)
    # From the top down, or rows generated from the same seed would coincide with these points.
    uniform = high - (high - low) * rng.random((n_samples, columns))
    return compare_draws(rows, drawn, uniform, exponent)


def compare_draws(rows: Rows, drawn: Floats, uniform: Floats, power: float) -> Hopkins:
    """The statistic for these drawn rows and as many uniform points."""
    count = len(drawn)
    found = rows.gather(_two_nearest, np.concatenate([uniform, drawn]))
    nearest = np.sort(np.concatenate(found, axis=1))
    # A drawn row's very nearest is itself.
    distances = np.concatenate([nearest[:count, 0], nearest[count:, 1]])
    if distances.min() == (largest := distances.max()):
        return Hopkins(0.5, 1.0, count, power)
    terms = (distances / largest) ** power
    shares = terms / terms.sum()
    statistic = min(float(shares[:count].sum()), 1.0)
    # Among uniform rows both kinds of distance are alike, so any half of them could have been the
    # uniform points'. This is the statistic's exact variance over all halves, for any power.
    variance = np.square(shares - 0.5 / count).sum() * count / (4 * count - 2)
    p_value = math.erfc((statistic - 0.5) / math.sqrt(2 * variance)) / 2
    return Hopkins(statistic, p_value, count, power)


def _two_nearest(part: Part, queries: Floats) -> Floats:
    """Distances (queries, many) among which are each query's two least to the part's rows."""

    def search(start: int, stop: int) -> Floats:
        return nearest_neighbours(part.values[start:stop], min(2, stop - start), queries).distances

    block = max(_BLOCK_VALUES // queries.shape[1], 16 * len(queries))
    return np.concatenate(map_blocks(search, len(part.values), block), 1)
