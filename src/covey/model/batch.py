"""Writes a batch of new rows with their clusters, and sums up what went where."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.core.arrays import SET_ASIDE, Floats, Ints
from covey.files.source import Partition, Source
from covey.files.table import Table
from covey.model.drift import DRIFT_ROWS, Drift
from covey.model.model import Model
from covey.model.previous import Changes, Previous

_DRIFT_VALUES = 4_000_000


@dataclass(frozen=True)
class Batch:
    names: tuple[str, ...]  # of the clusters
    sizes: list[int]
    noise: int
    set_aside: int
    far: int
    drift: Drift
    warnings: list[str]
    changes: Changes | None  # since the run that --previous named
    row_noun: str  # "row", or "customer" for a log that was rolled up

    @property
    def rows(self) -> int:
        return sum(self.sizes) + self.noise + self.set_aside

    def summary(self) -> dict[str, Any]:
        """What `covey assign --json` prints."""
        return {
            "rows": self.rows,
            "names": list(self.names),
            "sizes": self.sizes,
            "noise": self.noise,
            "set_aside": self.set_aside,
            "far": self.far,
            "drift": self.drift.shifts,
            "drifted": self.drift.columns,
            "warnings": self.warnings,
            **({"previous": self.changes.summary()} if self.changes else {}),
        }


class _PartitionBatch(NamedTuple):
    counts: Ints  # the rows that were set aside, the noise, then each cluster's
    far: int
    warnings: list[str]
    sample: Floats  # drift is judged on the whole, since one part of a sorted table always differs
    changes: Changes | None


def write_batch(
    model: Model, source: Source, path: Path, inputs: Iterable[Path], earlier: Table | None = None
) -> Batch:
    """`earlier` holds the labelled rows of an earlier run. It needs a source of one partition."""
    if (entities := model.entities_of(source)) is not None:
        source = entities.as_source()
    model.check_columns(source)
    if path.suffix.lower() == ".xlsx":
        source.check_fits_sheet()
    rate = min(DRIFT_ROWS, _DRIFT_VALUES / model.extent.centres.shape[1]) / source.height
    summaries = source.write(path, _assign, model, rate, earlier, inputs=inputs)
    counts, far, warnings, samples, changes = zip(*summaries, strict=True)
    set_aside, noise, *sizes = np.sum(counts, axis=0).tolist()
    drift, of_batch = model.check_batch(np.concatenate(samples), sum(far), noise + sum(sizes))
    of_rows = [*source.warnings, *source.locate_warnings(list(warnings))]
    noun = "row" if entities is None else entities.rollup.entity
    return Batch(
        model.names,
        sizes,
        noise,
        set_aside,
        sum(far),
        drift,
        [*of_rows, *of_batch],
        changes[0],
        noun,
    )


def _assign(
    partition: Partition, model: Model, rate: float, earlier: Table | None
) -> tuple[pl.DataFrame, _PartitionBatch]:
    rows = model.preparation.replay(partition.table)
    placed = model.locate(rows)
    values = {"distance": placed.distances, "far": placed.is_far}
    added = model.added_columns(rows, placed.clusters, values, placed.memberships)
    changes = None
    if earlier is not None:
        previous = Previous.match(partition.table, earlier, model.preparation.columns, model.k)
        added, changes = (
            added.insert_column(2, previous.clusters),
            previous.changes(added["cluster"]),
        )
    drawn = np.random.default_rng(partition.start).random(len(placed.clusters)) < rate
    return added, _PartitionBatch(
        np.bincount(placed.labels - SET_ASIDE, minlength=model.k - SET_ASIDE),
        int(placed.is_far.sum()),
        rows.warnings,
        model.preparation.transform(rows.originals.filter(drawn), clip=False),
        changes,
    )
