"""Each rule as a cost for each of its entries. A row joins the entry whose cost is least."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.model.rules import HighestScore, LikeliestComponent, NearestCentre, OffsetCentres, Rule
from covey.model.sql.syntax import Tables, case, joined, number, step, total

_MOST_ENTRIES, _MOST_CONSTANTS = 1000, 100_000
_CENTRES = "covey_centres"


def cluster_of_row(rule: Rule, method: str, row: str, point: list[str]) -> tuple[str, Tables]:
    """A query for the cluster of `row`, whose coordinates are `point`; and the tables it needs."""
    if not isinstance(rule, NearestCentre | OffsetCentres | HighestScore | LikeliestComponent):
        raise CoveyError(
            f"This model ({method}) assigns a row by the nearest of {len(rule.labels):,} stored "
            "points, which cannot be written as SQL. Only centres, mixtures and latent classes "
            "can. Use covey assign, or refit with --method kmeans or mixture."
        )
    constants = sum(np.size(getattr(rule, name)) for name in rule.axes)
    if len(rule.labels) > _MOST_ENTRIES or constants > _MOST_CONSTANTS:
        raise CoveyError(
            f"This model has {len(rule.labels):,} centres or components and {constants:,} numbers. "
            f"A query can hold {_MOST_ENTRIES:,} and {_MOST_CONSTANTS:,}. Use covey assign."
        )
    if isinstance(rule, NearestCentre) and rule.follows_shapes:
        return _nearest_in_table(rule, row, point)
    costs = _costs(rule, point)
    names = [f"cost{entry}" for entry in range(len(costs))]
    least = joined([f"s.{name}" for name in names], ", ", "LEAST")
    first_least = case(
        zip((f"s.{name}" for name in names), map(str, rule.labels), strict=True), least
    )
    named = dict(zip(names, costs, strict=True))
    return f"SELECT {first_least} FROM {step(named, f'FROM {row}')}", {}


def _nearest_in_table(rule: NearestCentre, row: str, point: list[str]) -> tuple[str, Tables]:
    """A formula for each of hundreds of centres would take a database minutes to plan."""
    centres = {f"x{index}": values for index, values in enumerate(rule.centres.T)}
    offsets = [f"({x} - c.{name})" for x, name in zip(point, centres, strict=True)]
    query = (
        f"SELECT CAST(c.label AS INTEGER) FROM {row} CROSS JOIN {_CENTRES} AS c "
        f"ORDER BY {_length(offsets, rule.metric)}, c.n LIMIT 1"
    )
    return query, {_CENTRES: centres | {"label": rule.labels.astype(float)}}


def _costs(rule: Rule, point: list[str]) -> list[str]:
    if isinstance(rule, NearestCentre):
        return [_length(_offsets(point, centre), rule.metric) for centre in rule.centres]
    if isinstance(rule, OffsetCentres):
        pairs = zip(rule.centres, rule.offsets, strict=True)
        return [
            f"{_length(_offsets(point, centre))} + {number(offset)}" for centre, offset in pairs
        ]
    if isinstance(rule, HighestScore):
        pairs = zip(rule.coefficients, rule.intercepts, strict=True)
        return [f"{_dot(point, -slopes)} - {number(intercept)}" for slopes, intercept in pairs]
    assert isinstance(rule, LikeliestComponent)
    costs = []
    for weight, mean, whitener in zip(rule.weights, rule.means, rule.whiteners, strict=True):
        squares = [f"POWER(({_dot(_offsets(point, mean), axis)}), 2)" for axis in whitener.T]
        costs.append(total([*squares, number(-2 * np.log(weight))]))
    return costs


def _offsets(point: list[str], centre: Floats) -> list[str]:
    return [f"({x} - {number(value)})" for x, value in zip(point, centre, strict=True)]


def _length(offsets: list[str], metric: str = "euclidean") -> str:
    """Squared, if it is Euclidean."""
    return total([f"ABS{x}" if metric == "manhattan" else f"{x} * {x}" for x in offsets])


def _dot(point: list[str], factors: Floats) -> str:
    return total([f"{x} * {number(f)}" for x, f in zip(point, factors, strict=True) if f])
