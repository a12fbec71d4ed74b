"""A few conditions, in the table's own terms, that pick out each cluster."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from covey.analysis.profiles.columns import DescribedRows, Groups
from covey.analysis.profiles.traits import line_values
from covey.analysis.result import Line, ProfileTable, ThresholdRule
from covey.core.arrays import Floats, Ints

_MOST_SPLITS = 4
_RECALL_WEIGHT = 3  # a later split can drop other clusters' rows, but cannot win back this one's
_LEAST_GAIN = 0.02  # in F1 score, for each condition that a rule adds
_LEAST_SCORE = 0.5  # below this a rule misleads more than it helps
_MOST_CLUSTERS = 100
_MOST_LINES = 12  # that one cluster's search considers
_SAMPLE_ROWS, _LEAST_CLUSTER_ROWS = 4000, 50


class _Split(NamedTuple):
    column: int
    above: bool
    limit: float

    def passes(self, values: Any) -> Any:
        return values > self.limit if self.above else values <= self.limit


@dataclass(frozen=True, eq=False)
class _Sample:
    values: Floats  # (columns, rows)
    order: Ints  # (columns, rows) each column's rows, ascending, with missing values last
    weights: Floats  # (rows,) how many of the table's rows each stands for
    labels: Ints

    def only(self, columns: list[int]) -> "_Sample":
        return _Sample(self.values[columns], self.order[columns], self.weights, self.labels)

    def best_split(
        self, splits: list[_Split], cluster: int, recall_weight: float = 1
    ) -> tuple[float, _Split]:
        """The split that raises the F score of `splits` most, and that score, or else 0."""
        passing = np.ones(len(self.labels), bool)
        for split in splits:
            passing &= split.passes(self.values[split.column])
        if np.count_nonzero(passing) < 2:
            return 0.0, _Split(0, True, 0.0)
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
        return score, _Split(int(column), bool(side), limit)


def threshold_rules(
    rows: DescribedRows, groups: Groups, table: ProfileTable
) -> list[ThresholdRule | None]:
    """Rules are sought on a sample, and their accuracy is measured on every row."""
    rules: list[ThresholdRule | None] = [None] * groups.k
    candidates = _candidate_lines(table)[:_MOST_CLUSTERS]
    if not (indices := np.unique(candidates).tolist()):
        return rules
    k = len(candidates)
    later_as_noise = np.where(groups.labels < k, groups.labels, -1)
    leading = groups if k == groups.k else Groups(later_as_noise, k, groups.weights)
    positions, drawn = leading.sample(_SAMPLE_ROWS, _LEAST_CLUSTER_ROWS)
    values = np.stack([line_values(rows, table.lines[index], positions) for index in indices])
    weights = np.ones(len(positions)) if drawn.weights is None else drawn.weights
    sample = _Sample(values, values.argsort(axis=1), weights, drawn.labels)

    def weight_of(mask: Any) -> float:
        return float(np.count_nonzero(mask) if groups.weights is None else groups.weights @ mask)

    for cluster, own in enumerate(candidates.tolist()):
        if not groups.totals[cluster + 1]:
            continue
        splits = _search(sample.only([indices.index(index) for index in own]), cluster)
        lines = [table.lines[index] for index in own]
        passing = np.ones(len(groups.labels), bool)
        for split in splits:
            passing &= split.passes(line_values(rows, lines[split.column]))
        hits, size = weight_of(passing & (groups.labels == cluster)), groups.totals[cluster + 1]
        if splits and 2 * hits >= _LEAST_SCORE * ((matches := weight_of(passing)) + size):
            rules[cluster] = ThresholdRule(
                _rule_text(splits, lines), hits / matches, float(hits / size)
            )
    return rules


def _candidate_lines(table: ProfileTable) -> Ints:
    """(k, lines) For each cluster, the used lines in which it is most unusual or most uniform."""
    scales = {line.column for line in table.lines if line.kind == "scale"}
    indices = np.array(
        [
            index
            for index, line in enumerate(table.lines)
            if line.role == "used"
            and line.kind != "date"
            and (line.category is None or line.column not in scales)
        ],
        np.int64,
    )
    spreads = table.overall_spreads[indices, None]
    uniformity = np.maximum(1 - table.spreads[indices] / np.where(spreads > 0, spreads, 1), 0)
    scores = np.abs(table.differences[indices]) + uniformity * np.sqrt(
        table.explained[indices, None]
    )
    return indices[np.argsort(-scores, axis=0, kind="stable")[:_MOST_LINES]].T


def roundest_between(low: float, high: float) -> float:
    """The number with fewest digits that is at least `low` and below `high`."""
    coarsest = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(coarsest, coarsest + 18):
        for limit in (round(low / 2 + high / 2, digits), round(low, digits)):
            if low <= limit < high:
                return limit + 0.0  # never -0
    return low


def _search(sample: _Sample, cluster: int) -> list[_Split]:
    """Add splits greedily, favouring recall. After each, tune them all for the F1 score.

    The result is the best of those tuned rules, with a penalty for each split.
    """
    box: list[_Split] = []
    found: list[_Split] = []
    best = 0.0
    while len(box) < _MOST_SPLITS and best < 1 - _LEAST_GAIN:
        possible, split = sample.best_split(box, cluster, _RECALL_WEIGHT)
        if not possible:
            break
        box.append(split)
        score, splits = 0.0, box.copy()
        for position in range(len(splits)):  # each is chosen again, now that the others are known
            rescore, split = sample.best_split(splits[:position] + splits[position + 1 :], cluster)
            if rescore:
                score, splits[position] = rescore, split
        if score >= best + _LEAST_GAIN * (len(splits) - len(found)):
            best, found = score, splits
    return found


def _rule_text(splits: list[_Split], lines: list[Line]) -> str:
    parts = []
    for column in dict.fromkeys(split.column for split in splits):
        own = [split for split in splits if split.column == column]
        low = max((split.limit for split in own if split.above), default=None)
        high = min((split.limit for split in own if not split.above), default=None)
        parts.append(_condition(lines[column], low, high))
    return " and ".join(parts)


def _condition(line: Line, low: float | None, high: float | None) -> str:
    """That the line's value is above `low` and at most `high`."""
    name = f"{line.column} share" if line.kind == "share" else line.column
    if line.category is not None:
        return f"{name} {'≠' if low is None else '='} {line.category}"
    if line.kind == "flag":
        return f"{name} = {int(low is not None)}"
    if line.kind == "scale":
        first, *more = line.answers[int(low or 0) : None if high is None else int(high)]
        if more and low is not None and high is not None:
            return f"{first} ≤ {name} ≤ {more[-1]}"
        if more:
            return f"{name} ≥ {first}" if high is None else f"{name} ≤ {more[-1]}"
        return f"{name} = {first}"
    if high is None:
        return f"{name} > {_in_full(low or 0.0, line)}"
    return f"{'' if low is None else _in_full(low, line) + ' < '}{name} ≤ {_in_full(high, line)}"


def _in_full(limit: float, line: Line) -> str:
    """Every digit, so that the rule as printed has the accuracy that is claimed for it."""
    if limit and not 1e-6 <= abs(limit) < 1e15:
        return repr(limit)
    return f"{Decimal(repr(limit)).normalize():{',' * (line.kind != 'year')}f}"
