"""The rows of a partitioned table that the client holds."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.files.partitions.source import DaskSource, WorkerPartition
from covey.files.table import Table
from covey.prepare.fitting import sample_rows
from covey.prepare.selection import run_positions

_MOST_CELLS, _LEAST_ROWS = 4_000_000, 1000
_WITNESSES = 3  # a gap and two values


@dataclass(frozen=True, eq=False)
class TableSample:
    partitions: DaskSource
    positions: Ints  # ascending, in the whole table
    cells: pl.DataFrame

    def table(self) -> Table:
        return self.partitions.table_of(self.cells)

    def only(self, positions: Ints) -> "TableSample":
        return TableSample(
            self.partitions, positions, self.cells[self.positions.searchsorted(positions)]
        )

    def joined(self, positions: Ints) -> "TableSample":
        """With the rows at `positions` too."""
        added = np.setdiff1d(positions, self.positions)
        both = np.concatenate([self.positions, added])
        order = both.argsort()
        cells = pl.concat([self.cells, self.partitions.take(added)])
        return TableSample(self.partitions, both[order], cells[order])


def draw_sample(partitions: DaskSource, most_rows: int) -> tuple[TableSample, Table]:
    """Random rows from all over the table; and a table in which to judge the columns."""
    height, rng = partitions.height, np.random.default_rng(0)
    size = min(most_rows, max(_MOST_CELLS // len(partitions.common.schema), _LEAST_ROWS))
    drawn = sample_rows(height)  # which the local engine fits `auto` on
    if len(drawn) > size:
        drawn = rng.choice(drawn, size, replace=False)
    drawn, runs = np.unique(drawn), run_positions(height)[:size]
    seen = TableSample(partitions, positions := np.union1d(drawn, runs), partitions.take(positions))
    seen = seen.joined(_witnesses(seen))
    judged = seen.table()
    return seen.only(drawn), replace(judged, runs=judged.frame[seen.positions.searchsorted(runs)])


def _witnesses(sample: TableSample) -> Ints:
    """Rows that show a column to vary, though it is constant in the sample."""
    flat = [column for column in sample.cells if not column.dtype.is_nested()]
    names = [column.name for column in flat if column.drop_nulls().n_unique() < 2]
    found = sample.partitions.gather(_first_values, names) if names else []
    firsts = (pl.concat(frames) for frames in zip(*found, strict=True))
    rows = [each["row"][each["value"].arg_unique().head(_WITNESSES)] for each in firsts]
    return np.concatenate([np.empty(0, np.int64), *rows])


def _first_values(partition: WorkerPartition, names: list[str]) -> list[pl.DataFrame]:
    found = []
    for name in names:
        rows = partition.cells[name].arg_unique().head(_WITNESSES).cast(pl.Int64)
        values = partition.cells[name].gather(rows).hash()
        found.append(pl.DataFrame({"row": rows + partition.start, "value": values}))
    return found
