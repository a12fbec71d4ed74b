"""A log that was rolled up to one row for each customer, or other entity."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covey.core.arrays import SET_ASIDE, Ints
from covey.core.forks import fork_safe
from covey.files.source import Partition, Source
from covey.files.table import Table
from covey.prepare.privacy import safe_messages
from covey.prepare.rollup import RollUp, entity_rows, merge_partitions, sum_partition


@dataclass(frozen=True, eq=False)
class Entities:
    log: Source
    rollup: RollUp
    table: Table  # a row for each entity
    headline: str  # a sentence on how many lines became how many entities

    @classmethod
    def of(cls, log: Source, rollup: RollUp) -> "Entities":
        partials, warnings = zip(*log.gather(_sum_up, rollup), strict=True)
        table, read = merge_partitions(rollup, partials), log.without_rows()
        headline, *notes = table.notes
        # A message on reading quotes cells, and an unused column may be an excluded one.
        unused = [name for name in read.frame.columns if not rollup.made_from(name)]
        unused = [name for name in unused if name not in rollup.log_columns]
        unused += filter(None, (rollup.key, rollup.order))  # whose cells need not be numbers
        of_log = safe_messages([*log.warnings, *log.locate_warnings(list(warnings))], unused)
        table = replace(
            table,
            name=read.name,
            path=log.path,
            encoding=read.encoding,
            notes=(*notes, *safe_messages(read.notes, unused)),
            warnings=(*of_log, *table.warnings),
        )
        return cls(log, rollup, table, headline)

    def as_source(self) -> Source:
        return self.log.with_table(self.table)

    @fork_safe
    def per_line(self, values: Ints, fill: int = SET_ASIDE) -> Any:
        """Each line's entity's value, or `fill` for a line that belongs to no entity."""
        frame = self.table.frame[:, :1]  # the workers need the keys alone
        keys = Table(frame, partial(iter, [frame]))
        return self.log.per_row(_look_up, self.rollup, keys, np.append(np.asarray(values), fill))


def _sum_up(partition: Partition, rollup: RollUp) -> tuple[Any, list[str]]:
    return sum_partition(rollup, partition.table), list(partition.table.warnings)


def _look_up(partition: Partition, rollup: RollUp, keys: Table, values: Ints) -> Ints:
    return values[entity_rows(rollup, partition.table, keys)]  # -1 reads the fill
