"""Each rule as a cost for each of its entries. A row joins the entry whose cost is least."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.model.rules import HighestScore, LikeliestComponent, NearestCentre, OffsetCentres, Rule
from covey.model.sql.syntax import case, joined, number, step, total

_MOST_ENTRIES, _MOST_CONSTANTS = 1000, 100_000


def cluster_of_row(rule: Rule, method: str, row: str, point: list[str]) -> str:
    """A query for the cluster of `row`, whose coordinates are `point`."""
    costs = _costs(rule, point)
    if costs is None:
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
    names = [f"cost{entry}" for entry in range(len(costs))]
    least = joined([f"s.{name}" for name in names], ", ", "LEAST")
    first_least = case(
        zip((f"s.{name}" for name in names), map(str, rule.labels), strict=True), least
    )
    return f"SELECT {first_least} FROM {step(dict(zip(names, costs, strict=True)), f'FROM {row}')}"


def _costs(rule: Rule, point: list[str]) -> list[str] | None:
    if isinstance(rule, NearestCentre):
        return [_distance(point, centre, rule.metric) for centre in rule.centres]
    if isinstance(rule, OffsetCentres):
        pairs = zip(rule.centres, rule.offsets, strict=True)
        return [f"{_distance(point, centre)} + {number(offset)}" for centre, offset in pairs]
    if isinstance(rule, HighestScore):
        pairs = zip(rule.coefficients, rule.intercepts, strict=True)
        return [f"{_dot(point, -slopes)} - {number(intercept)}" for slopes, intercept in pairs]
    if isinstance(rule, LikeliestComponent):
        costs = []
        for weight, mean, whitener in zip(rule.weights, rule.means, rule.whiteners, strict=True):
            squares = [f"POWER(({_dot(_offsets(point, mean), axis)}), 2)" for axis in whitener.T]
            costs.append(total([*squares, number(-2 * np.log(weight))]))
        return costs
    return None


def _offsets(point: list[str], centre: Floats) -> list[str]:
    return [f"({x} - {number(value)})" for x, value in zip(point, centre, strict=True)]


def _distance(point: list[str], centre: Floats, metric: str = "euclidean") -> str:
    """Squared, if it is Euclidean."""
    offsets = _offsets(point, centre)
    return total([f"ABS{x}" if metric == "manhattan" else f"{x} * {x}" for x in offsets])


def _dot(point: list[str], factors: Floats) -> str:
    return total([f"{x} * {number(f)}" for x, f in zip(point, factors, strict=True) if f])
