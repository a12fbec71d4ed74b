"""The labels of a source's rows, and the columns that they gain, on any engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from covey.analysis.fit import Fit
from covey.analysis.scores import RowScores
from covey.core.arrays import SET_ASIDE, Ints
from covey.files.source import Partition, Source, Writers
from covey.model.model import Model, label_partition
from covey.model.space import Space, centre_distances
from covey.prepare import Prepared


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """If every row was prepared, its values are known. Otherwise the workers work them out."""

    source: Source
    prepared: Prepared
    fit: Fit
    scores: RowScores
    model: Model

    def labels(self, level: Fit) -> Any:
        """One for each row of the source, with -2 for a row that was set aside."""
        if self.prepared.sampling is None:
            return self.source.as_array(self.prepared.spread(level.labels, SET_ASIDE))
        known = level.partition_labels and level.partition_labels.delayed
        return self.source.per_row(label_partition, self.model.preparation, level.rule, own=known)

    def added_columns(self) -> pl.DataFrame:
        """Of the prepared rows."""
        fit, scores = self.fit, self.scores
        values = {"silhouette": scores.silhouette.values} if scores.silhouette else {}
        values |= {"distance": scores.distances, "inner": scores.inner, "outlier": scores.outlier}
        values |= {"far": self.model.locate(self.prepared, fit.labels).is_far, **fit.row_values}
        return self.model.added_columns(self.prepared, fit.labels, values, fit.memberships)

    def write(self, path: Path, others: Writers, inputs: Iterable[Path]) -> None:
        files: dict[str, Any] = {"others": others, "inputs": inputs}
        if self.prepared.sampling is None:
            self.source.write(path, _own_rows, self.added_columns(), **files)
        else:
            known = self.fit.partition_labels and self.fit.partition_labels.delayed
            self.source.write(path, _score, self.model, self.scores, own=known, **files)


def _own_rows(partition: Partition, added: pl.DataFrame) -> tuple[pl.DataFrame, None]:
    return added.slice(partition.start, partition.table.frame.height), None


def _score(
    partition: Partition, model: Model, scores: RowScores, known: Ints | None = None
) -> tuple[pl.DataFrame, None]:
    rows = model.preparation.replay(partition.table)
    placed, space = model.locate(rows, known), Space(rows.values, model.preparation.metric)
    distances = space.to_user(centre_distances(space.points, placed.clusters, scores.centres))
    inner = distances <= scores.inner_limits[placed.clusters]
    values = {"distance": distances, "inner": inner, "far": placed.is_far}
    return model.added_columns(rows, placed.clusters, values, placed.memberships), None
