"""Counts the rows of each cluster in every partition, and finds a few rows of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.analysis.partitioned.prepare import PreparedPartitions
from covey.core.arrays import NOISE, SET_ASIDE, Ints
from covey.core.locks import cached_property
from covey.files.partitions.table import Partition
from covey.model.rules import Rule
from covey.model.space import Geometry
from covey.prepare.preparation import Preparation

_FEW_ROWS = 20


@dataclass(frozen=True, eq=False)
class Census:
    sizes: Ints
    noise: int
    positions: Ints  # ascending: the sample's rows, and each cluster's first few
    labels: Ints  # of those rows

    def labels_at(self, positions: Ints) -> Ints:
        return self.labels[self.positions.searchsorted(positions)]

    @cached_property
    def largest_first(self) -> Ints:
        """The clusters that have rows, by falling size and then by first row."""
        clusters, firsts = np.unique(self.labels[self.labels > NOISE], return_index=True)
        return clusters[np.lexsort((firsts, -self.sizes[clusters]))]

    def rows_lacking(self, sampled: Ints) -> Ints:
        """Rows of the clusters that the sample holds too little of to describe."""
        held = np.bincount(self.labels_at(sampled) - SET_ASIDE, minlength=len(self.sizes) + 2)[2:]
        firsts = _first_few(self.labels)
        return self.positions[firsts[held[self.labels[firsts]] < _FEW_ROWS]]


def take_census(table: PreparedPartitions, rule: Rule, found: dict[int, Any] | None) -> Census:
    """Rows get their clusters from `rule`, unless each partition's were `found` already."""
    partitions = table.sample.partitions
    sampled = partitions.split(table.sample.positions)
    own = {number: (rows, found and found[number]) for number, rows in sampled.items()}
    returns = partitions.gather(
        _count, table.prepared.preparation, None if found else rule, own=own
    )
    labelled, counts, positions, labels = map(np.concatenate, zip(*returns, strict=True))
    _, noise, *sizes = np.bincount(labelled - SET_ASIDE, counts, 2).astype(np.int64).tolist()
    return Census(np.array(sizes, np.int64), noise, positions, labels)


def _count(
    partition: Partition, preparation: Preparation, rule: Any, own: tuple[Ints, Ints | None]
) -> tuple[Ints, Ints, Ints, Ints]:
    sampled, clusters = own
    rows = preparation.replay(partition.table)
    if clusters is None:
        points = Geometry(rows.values, preparation.geo).points
        clusters = rule.assign(points) if len(points) else np.empty(0, np.int64)
    labels = rows.spread(clusters, SET_ASIDE)
    shown = np.union1d(sampled, _first_few(labels))
    return *np.unique(labels, return_counts=True), partition.start + shown, labels[shown]


def _first_few(labels: Ints) -> Ints:
    """The positions of each cluster's first rows."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    ranks = np.arange(len(order)) - ordered.searchsorted(ordered)
    return order[(ranks < _FEW_ROWS) & (ordered > NOISE)]
