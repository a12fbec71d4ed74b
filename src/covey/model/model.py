"""What is kept of an analysis so that new rows can join its clusters."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from covey.core.arrays import NOISE, SET_ASIDE, Floats, Ints, Mask
from covey.core.errors import warn
from covey.core.forks import fork_safe
from covey.engines.choose import choose_engine
from covey.files.read import load_table
from covey.files.source import LocalSource, Partition, Source, open_source
from covey.model.drift import DRIFT_ROWS, Drift, Extent, Landmarks, Marginals, far_row_warnings
from covey.model.entities import Entities
from covey.model.rules import Rule
from covey.model.space import Space, centre_distances, some_rows
from covey.prepare.preparation import Preparation, PreparedRows
from covey.prepare.rollup import RollUp

_BLOCK_VALUES = 2**21
_FEWEST_BLOCK_ROWS = 256  # so that even a wide table's block is prepared on several threads


@dataclass(frozen=True, eq=False)
class Assignment:
    """Where new rows belong. The fields cover only the rows that `rows` kept."""

    rows: PreparedRows
    clusters: Ints
    distances: Floats  # to the centre of the row's cluster; NaN for noise
    is_far: Mask  # far from every cluster
    memberships: Floats | None
    warnings: tuple[str, ...] = ()
    entity_of_line: Ints | None = None  # if a log was rolled up to `rows`; -1 for none

    @property
    def labels(self) -> Ints:
        """A label for every input row, with -2 for one that was set aside."""
        return self._per_input_row(self.clusters, SET_ASIDE)

    @property
    def far(self) -> Mask:
        """For every input row, whether it is far from every cluster."""
        return self._per_input_row(self.is_far, False)

    def _per_input_row(self, values: np.ndarray, fill: int) -> np.ndarray:
        values = self.rows.spread(values, fill)
        if self.entity_of_line is None:
            return values
        return np.append(values, fill)[self.entity_of_line]


@dataclass(frozen=True, eq=False)
class Model:
    """The preparation and the clusters of an analysis. `covey.load` reads one from a file."""

    method: str
    parameters: dict[str, Any]
    names: tuple[str, ...]  # of the clusters
    preparation: Preparation = field(repr=False)
    rule: Rule = field(repr=False)
    extent: Extent = field(repr=False)
    landmarks: Landmarks = field(repr=False)
    marginals: Marginals = field(repr=False)
    rollup: RollUp | None = field(default=None, repr=False)  # if it was fitted on a log

    @property
    def k(self) -> int:
        return len(self.names)

    def assign(self, rows: Any, **reading: str | None) -> Ints:
        """The cluster of each row of a file, frame or array: -1 is noise, and -2 was set aside.

        A file may need `sheet`, `encoding` or `decimal`. Rows that are far from every cluster, and
        a batch that has drifted, raise a CoveyWarning. A Dask collection gets a lazy array instead,
        and no warnings.
        """
        if choose_engine(rows, None) == "dask":
            source = open_source(rows, **reading)
            if (entities := self.entities_of(source)) is not None:
                return entities.per_line(self.place(entities.table).labels)
            self.check_columns(source)
            return source.per_row(label_partition, self.preparation, self.rule)
        assignment = self.place(rows, **reading)
        for message in assignment.warnings:
            warn(message)
        return assignment.labels

    @fork_safe
    def place(self, rows: Any, **reading: str | None) -> Assignment:
        """As `assign`, but with `far` and `warnings` beside the `labels`."""
        table, lines = load_table(rows, **reading), None
        if (entities := self.entities_of(LocalSource(table))) is not None:
            table = entities.table
            lines = entities.per_line(np.arange(table.frame.height), fill=-1)
        prepared = self.preparation.replay(table)
        placed = self.locate(prepared)
        sample = self.preparation.transform(some_rows(prepared.originals, DRIFT_ROWS), clip=False)
        _, warnings = self.check_batch(sample, int(placed.is_far.sum()), len(placed.is_far))
        return replace(placed, warnings=(*prepared.warnings, *warnings), entity_of_line=lines)

    def to_sql(self, table: str, dialect: str = "sqlite", *, rolled_up: bool = False) -> str:
        """A query for every column of `table`, with each row's `cluster` and `cluster_name`.

        For a model of a log, the query gives a row for each customer, unless `rolled_up` says that
        the table has one already.
        """
        from covey.model.sql import to_sql

        rollup = None if rolled_up else self.rollup
        return to_sql(table, dialect, self.preparation, self.rule, self.method, self.names, rollup)

    def entities_of(self, source: Source) -> Entities | None:
        """None if the model is not of a log, or if the source has been rolled up already."""
        if self.rollup is None:
            return None
        if set(self.preparation.columns) <= set(source.without_rows().frame.columns):
            return None
        return Entities.of(source, self.rollup)

    def check_columns(self, source: Source) -> None:
        """Refuse, before any long work, a table that lacks one of the model's columns."""
        self.preparation.read(source.without_rows())

    def check_batch(self, sample: Floats, far: int, total: int) -> tuple[Drift, list[str]]:
        """From an unclipped `sample` of a batch of `total` rows, of which `far` are far."""
        drift = self.marginals.drift(sample, self.preparation)
        return drift, [*drift.warnings, *far_row_warnings(far, total, self.extent.noise)]

    def locate(self, rows: PreparedRows, known: Ints | None = None) -> Assignment:
        """Place prepared rows, a block at a time. Their clusters may be `known` already."""
        preparation, height = self.preparation, rows.originals.height
        clusters = np.empty(height, np.int64) if known is None else known
        distances, far, shares = np.empty(height), np.empty(height, bool), []
        length = max(_BLOCK_VALUES // self.extent.centres.shape[1], _FEWEST_BLOCK_ROWS)
        length = max(length, len(self.rule.labels))  # a rule indexes its own rows for every block
        for start in range(0, height, length):
            block = slice(start, start + length)
            originals = rows.originals[block]
            if known is None:
                points = Space(preparation.transform(originals), preparation.metric).points
                clusters[block] = self.rule.assign(points)
                if (memberships := self.rule.memberships(points)) is not None:
                    shares.append(memberships)
            # Clipping would hide an extreme row among the rest.
            space = Space(preparation.transform(originals, clip=False), preparation.metric)
            lengths = centre_distances(space.points, clusters[block], self.extent.centres)
            distances[block] = space.centre_distance_to_user(lengths)
            far[block] = self.extent.are_far_from(space.points, clusters[block], lengths)
            far[block] |= self.landmarks.are_far_from(space.points)
        return Assignment(rows, clusters, distances, far, np.vstack(shares) if shares else None)

    def added_columns(
        self, rows: PreparedRows, clusters: Ints, values: dict[str, Any], memberships: Floats | None
    ) -> pl.DataFrame:
        """What labelled rows gain. The arguments cover the kept rows, and the result every row."""
        if memberships is None and self.rule.has_memberships:  # there are no rows
            memberships = np.empty((0, self.k))
        if memberships is not None:
            values = values | {f"membership_{n}": each for n, each in enumerate(memberships.T)}
        # An Enum takes a byte or two for each row, where text would take 16.
        texts = ["noise", *self.names]
        names = pl.Series("cluster_name", texts, pl.Enum(list(dict.fromkeys(texts))))
        columns = [pl.Series("cluster", clusters, pl.Int64), names.gather(clusters - NOISE)]
        columns += [pl.Series(name, each, nan_to_null=True) for name, each in values.items()]
        codes = np.zeros(len(rows.kept), np.uint8)
        for code, positions in enumerate(rows.set_aside.values(), 1):
            codes[positions] = code
        reasons = pl.Series("set_aside", [None, *rows.set_aside], pl.Enum(list(rows.set_aside)))
        if rows.set_aside:
            indices = pl.Series(np.cumsum(rows.kept) - 1).set(pl.Series(~rows.kept), None)
            columns = [column.gather(indices) for column in columns]
        return pl.DataFrame([*columns, reasons.gather(codes)])


def label_partition(
    partition: Partition, preparation: Preparation, rule: Rule, known: Ints | None = None
) -> Ints:
    """A label for every row. Those of the kept rows may be `known` already."""
    rows = preparation.replay(partition.table)
    if known is None:
        points = Space(rows.values, preparation.metric).points
        known = rule.assign(points) if len(points) else np.empty(0, np.int64)
    return rows.spread(known.astype(np.int64, copy=False), SET_ASIDE)
