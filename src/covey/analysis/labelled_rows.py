"""The labels of a source's rows, and the columns that they gain, on any engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.analysis.fit import Fit
from covey.analysis.result import RowScores
from covey.analysis.scores import RowScorer
from covey.core.arrays import SET_ASIDE, Ints
from covey.files.source import LocalSource, Partition, Source, Writers
from covey.files.table import Table
from covey.model.entities import Entities
from covey.model.model import Model, label_partition
from covey.model.space import Space
from covey.prepare import Prepared


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """If only a sample was prepared, the workers label and score their own partitions."""

    source: Source
    prepared: Prepared
    fit: Fit
    scores: RowScores
    scorer: RowScorer | None  # if only a sample was prepared
    model: Model
    entities: Entities | None  # if the source was rolled up from a log

    def labels(self, level: Fit) -> Any:
        """One for each input row, with -2 for a row that was set aside."""
        labels = self._source_labels(level)
        return labels if self.entities is None else self.entities.per_line(labels)

    def input_table(self) -> Table:
        """The input's rows if they are in memory, or else the ones that were prepared."""
        log = self.entities and self.entities.log
        return log.table if isinstance(log, LocalSource) else self.prepared.table

    def _source_labels(self, level: Fit) -> Any:
        if self.prepared.sampling is None:
            return self.source.as_array(
                self.prepared.spread(level.labels.astype(np.int64), SET_ASIDE)
            )
        known = level.partition_labels and level.partition_labels.delayed
        return self.source.per_row(label_partition, self.model.preparation, level.rule, own=known)

    def added_columns(self) -> pl.DataFrame:
        """Of the prepared rows."""
        fit, far = self.fit, self.model.locate(self.prepared, self.fit.labels).is_far
        values = self.scores.as_columns() | {"far": far, **fit.row_values}
        return self.model.added_columns(self.prepared, fit.labels, values, fit.memberships)

    def write(self, path: Path, others: Writers, inputs: Iterable[Path]) -> None:
        files: dict[str, Any] = {"others": others, "inputs": inputs}
        if self.prepared.sampling is None:
            self.source.write(path, _own_rows, self.added_columns(), **files)
        else:
            known = self.fit.partition_labels and self.fit.partition_labels.delayed
            self.source.write(path, _score, self.model, self.scorer, own=known, **files)


def _own_rows(partition: Partition, added: pl.DataFrame) -> tuple[pl.DataFrame, None]:
    return added.slice(partition.start, partition.table.frame.height), None


def _score(
    partition: Partition, model: Model, scorer: RowScorer, known: Ints | None = None
) -> tuple[pl.DataFrame, None]:
    rows = model.preparation.replay(partition.table)
    placed, space = model.locate(rows, known), Space(rows.values, model.preparation.metric)
    values = scorer.score(space, placed.clusters).as_columns()
    values |= {"far": placed.is_far, **scorer.method_values(space.points)}
    return model.added_columns(rows, placed.clusters, values, placed.memberships), None
