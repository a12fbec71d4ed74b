"""A few cut-offs in original units that pick out each cluster."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.analysis.result import ThresholdRule
from covey.core.arrays import Floats, Ints
from covey.measures.members import Members

_MOST_CUTS = 4
_RECALL_WEIGHT = 3  # a later cut can shed strangers, but cannot win back members
_LEAST_GAIN = 0.02  # in F1 score: a longer rule must earn its place
_LEAST_SCORE = 0.5  # below this a rule misleads more than it helps
_MOST_CLUSTERS = 100
_SAMPLE_ROWS = 4000
_LEAST_CLUSTER_ROWS = 50


class _Cut(NamedTuple):
    column: int
    above: bool
    limit: float

    def passes(self, values: Any) -> Any:
        return values > self.limit if self.above else values <= self.limit


@dataclass(frozen=True, eq=False)
class _Sample:
    values: Floats  # (columns, rows)
    order: Ints  # (columns, rows) each column's rows, ascending, with gaps last
    weights: Floats  # (rows,) how many of the table's rows each stands for
    labels: Ints

    def best_cut(
        self, cuts: list[_Cut], cluster: int, recall_weight: float = 1
    ) -> tuple[float, _Cut]:
        """The cut that raises the F score of `cuts` most, and that score; 0 if there is none."""
        passing = np.ones(len(self.labels), bool)
        for cut in cuts:
            passing &= cut.passes(self.values[cut.column])
        if np.count_nonzero(passing) < 2:
            return 0.0, _Cut(0, True, 0.0)
        order = self.order[passing[self.order]].reshape(len(self.order), -1)
        values = np.take_along_axis(self.values, order, axis=1)
        weights = np.where(np.isnan(values), 0, self.weights[order])
        rows = weights.cumsum(axis=1)
        hits = (weights * (self.labels[order] == cluster)).cumsum(axis=1)
        size = recall_weight * self.weights[self.labels == cluster].sum()
        below = hits / (rows + size)
        above = (hits[:, -1:] - hits) / (rows[:, -1:] - rows + size)
        scores = np.stack([below, above])[:, :, :-1] * (values[:, :-1] < values[:, 1:])
        side, column, row = np.unravel_index(scores.argmax(), scores.shape)
        score = (1 + recall_weight) * float(scores[side, column, row])
        limit = roundest_between(*values[column, row : row + 2].tolist()) if score else 0.0
        return score, _Cut(int(column), bool(side), limit)


def threshold_rules(
    columns: Mapping[str, pl.Series], labels: Ints, k: int, seed: int
) -> list[ThresholdRule | None]:
    """Rules are sought on a sample, and their accuracy is measured on every row."""
    rules: list[ThresholdRule | None] = [None] * k
    if not columns or not k:
        return rules
    names, values = list(columns), list(columns.values())
    sample = _draw(values, labels, min(k, _MOST_CLUSTERS), seed)
    for cluster in range(min(k, _MOST_CLUSTERS)):
        if cuts := _search(sample, cluster):
            tests = [cut.passes(values[cut.column]) for cut in cuts]
            passing = reduce(and_, tests).fill_null(False).to_numpy()
            inside = labels == cluster
            hits, rows, size = map(np.count_nonzero, (passing & inside, passing, inside))
            if 2 * hits >= _LEAST_SCORE * (rows + size):
                text = _spell(cuts, names)
                rules[cluster] = ThresholdRule(text, float(hits / rows), float(hits / size))
    return rules


def roundest_between(low: float, high: float) -> float:
    """The number with fewest digits that is at least `low` and below `high`."""
    coarsest = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(coarsest, coarsest + 18):
        for limit in (round(low / 2 + high / 2, digits), round(low, digits)):
            if low <= limit < high:
                return limit + 0.0  # never -0
    return low


def _draw(columns: list[pl.Series], labels: Ints, k: int, seed: int) -> _Sample:
    """Rows from each of the first k clusters, however small, and from the rest."""
    strata = Members.of(np.where(labels < 0, k, np.minimum(labels, k)), k + 1)
    sizes = strata.shares(_SAMPLE_ROWS, _LEAST_CLUSTER_ROWS)
    drawn = strata.draw(sizes, np.random.default_rng(seed))
    values = np.stack([column.gather(drawn.positions).to_numpy() for column in columns])
    weights = (strata.sizes / np.maximum(sizes, 1)).repeat(sizes)
    return _Sample(values, values.argsort(axis=1), weights, drawn.labels)


def _search(sample: _Sample, cluster: int) -> list[_Cut]:
    """Grow a box that loses little of the cluster, and keep the length that tightens best."""
    box: list[_Cut] = []
    found: list[_Cut] = []
    best = 0.0
    while len(box) < _MOST_CUTS and best < 1 - _LEAST_GAIN:
        possible, cut = sample.best_cut(box, cluster, _RECALL_WEIGHT)
        if not possible:
            break
        box.append(cut)
        score, cuts = 0.0, box.copy()
        for position in range(len(cuts)):  # each is chosen again, now that the others are known
            rescore, cut = sample.best_cut(cuts[:position] + cuts[position + 1 :], cluster)
            if rescore:
                score, cuts[position] = rescore, cut
        if score >= best + _LEAST_GAIN * (len(cuts) - len(found)):
            best, found = score, cuts
    return found


def _spell(cuts: list[_Cut], names: list[str]) -> str:
    parts = []
    for column in dict.fromkeys(cut.column for cut in cuts):
        lows = [cut.limit for cut in cuts if cut.column == column and cut.above]
        highs = [cut.limit for cut in cuts if cut.column == column and not cut.above]
        if lows and highs:
            parts.append(f"{_exact(max(lows))} < {names[column]} ≤ {_exact(min(highs))}")
        elif lows:
            parts.append(f"{names[column]} > {_exact(max(lows))}")
        else:
            parts.append(f"{names[column]} ≤ {_exact(min(highs))}")
    return " and ".join(parts)


def _exact(limit: float) -> str:
    """Every digit, so that the rule as printed has the accuracy that is claimed for it."""
    if limit and not 1e-6 <= abs(limit) < 1e15:
        return repr(limit)
    return f"{Decimal(repr(limit)).normalize():,f}"
