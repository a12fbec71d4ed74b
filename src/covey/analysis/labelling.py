"""Labels every row of the source, counts the clusters, and numbers them largest first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.core.arrays import NOISE, SET_ASIDE, Floats, Ints
from covey.files.source import Partition
from covey.model.model import label_partition
from covey.model.rules import Rule, renumber
from covey.prepare.preparation import Preparation

_FEW_ROWS = 20  # of a cluster, in the sample that describes it


class _Counted(NamedTuple):
    """One level's clusters over all the partitions."""

    counts: Ints  # the noise, then each cluster
    positions: Ints  # ascending: the sample's rows, and each cluster's first few
    labels: Ints  # of those rows

    def labels_at(self, positions: Ints) -> Ints:
        return self.labels[self.positions.searchsorted(positions)]

    def rows_to_add(self, sampled: Ints) -> Ints:
        """Rows of the clusters that the sample holds too few of to describe."""
        held = np.bincount(self.labels_at(sampled) - SET_ASIDE, minlength=len(self.counts) + 1)[2:]
        firsts = _first_few(self.labels)
        return self.positions[firsts[held[self.labels[firsts]] < _FEW_ROWS]]


def count_clusters(job: Job, fit: Fit) -> tuple[Job, Fit]:
    """Give each level its sizes. A sample gains rows of any cluster that it nearly missed."""
    if (sampling := job.prepared.sampling) is None:
        return job, fit.map_levels(lambda level: _with_counts(level, np.bincount(level.labels + 1)))
    from covey.prepare.partitions import with_more_rows

    counted = {level: _count_partitions(job, level) for level in fit.levels}
    missed = [
        counted[level].rows_to_add(sampling.positions) for level in counted if level.used_all_rows
    ]
    if missed:
        job = Job.open(with_more_rows(job.prepared, np.concatenate(missed)), job.options)
    assert job.prepared.sampling is not None
    positions = job.prepared.sampling.positions[job.prepared.kept]

    def labelled(level: Fit) -> Fit:
        own = counted[level]
        labels = (
            own.labels_at(positions) if level.partition_labels else level.rule.assign(job.points)
        )
        return _with_counts(replace(level, labels=labels), own.counts)

    return job, fit.map_levels(labelled)


def largest_first(fit: Fit, weights: Floats | None) -> Ints:
    """The clusters that have rows, by falling size and then by first row."""
    sizes = fit.sizes if weights is None else np.bincount(fit.labels + 1, weights)[1:]
    firsts = np.full(len(sizes) + 1, len(fit.labels))  # the last index is for noise
    np.minimum.at(firsts, fit.labels, np.arange(len(fit.labels)))
    order = np.lexsort((firsts[:-1], -sizes))
    return order[fit.sizes[order] > 0]


def numbered(job: Job, fit: Fit, order: Ints) -> Fit:
    """The fit with cluster `order[i]` as cluster i."""
    rule, found = fit.rule.renumbered(order), fit.partition_labels
    if found is not None:
        import dask

        delayed = {n: dask.delayed(renumber)(each, order) for n, each in found.delayed.items()}
        found = found._replace(delayed=delayed)
    return replace(
        fit,
        parameters=fit.parameters | ({"k": len(order)} if "k" in fit.parameters else {}),
        labels=renumber(fit.labels, order),
        rule=rule,
        stability=None if fit.stability is None else fit.stability[order],
        memberships=rule.memberships(job.points),
        partition_labels=found,
        sizes=fit.sizes[order],
    )


def _with_counts(fit: Fit, counts: Ints) -> Fit:
    return replace(fit, noise=int(counts[0]), sizes=counts[1:])


def _count_partitions(job: Job, fit: Fit) -> _Counted:
    sampling, found = job.prepared.sampling, fit.partition_labels
    assert sampling is not None
    sampled = sampling.source.split(sampling.positions)
    own = {number: (rows, found and found.delayed[number]) for number, rows in sampled.items()}
    rule = None if found else fit.rule
    results = sampling.source.gather(_count, job.prepared.preparation, rule, own=own)
    clusters, counts, positions, labels = map(np.concatenate, zip(*results, strict=True))
    totals = np.bincount(clusters - SET_ASIDE, counts, 2).astype(np.int64)
    return _Counted(totals[1:], positions, labels)


def _count(
    partition: Partition, preparation: Preparation, rule: Rule, own: tuple[Ints, Ints | None]
) -> tuple[Ints, Ints, Ints, Ints]:
    sampled, known = own
    labels = label_partition(partition, preparation, rule, known)
    shown = np.union1d(sampled, _first_few(labels))
    return *np.unique(labels, return_counts=True), partition.start + shown, labels[shown]


def _first_few(labels: Ints) -> Ints:
    """The positions of each cluster's first rows."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    ranks = np.arange(len(order)) - ordered.searchsorted(ordered)
    return order[(ranks < _FEW_ROWS) & (ordered > NOISE)]
