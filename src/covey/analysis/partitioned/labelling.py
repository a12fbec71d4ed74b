"""Applies a model to every partition: as lazy labels, or as a folder of labelled Parquet files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from covey.analysis.outputs import assignment_columns
from covey.analysis.partitioned.write import part_paths, replacing, write_part
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.files.partitions.opening import open_partitions
from covey.files.partitions.table import Partition, Partitions
from covey.model.drift import DRIFT_ROWS
from covey.model.model import Model

_DRIFT_VALUES = 4_000_000


class Written(NamedTuple):
    counts: Ints  # the rows that were set aside, the noise, then each cluster's
    warnings: list[str]


class _Receipt(NamedTuple):
    """What one partition reports once it is written."""

    counts: Ints
    far: int
    warnings: list[str]
    some_rows: Floats  # to judge drift on, which a partition of a sorted table would feign


@dataclass(frozen=True, eq=False)
class Labelling:
    partitions: Partitions
    model: Model
    found: dict[int, Any] | None = None  # DBSCAN: a Delayed of each partition's clusters
    held: Any = None  # keeps those on the workers, so that they are not found again
    inner_limits: Floats | None = None

    def labels(self) -> Any:
        """A lazy array, with -2 for a row that is set aside."""
        blocks = self.partitions.map(_label, self.model, own=self.found)
        lengths = zip(blocks, self.partitions.lengths, strict=True)
        return da.concatenate([da.from_delayed(block, (n,), np.int64) for block, n in lengths])

    def write(
        self, folder: Path, inputs: Iterable[Path | None], then: Callable[[], object] = tuple
    ) -> Written:
        """`then` runs once every part is on disk, and before any earlier output is replaced."""
        partitions, features = self.partitions, len(self.model.preparation.features)
        rate = min(DRIFT_ROWS, _DRIFT_VALUES / features) / partitions.height
        with replacing(folder, [*inputs, *partitions.files]) as draft:
            paths = part_paths(draft, len(partitions.lengths))
            own = {n: (path, self.found and self.found[n]) for n, path in enumerate(paths)}
            receipts = partitions.gather(_write, self.model, self.inner_limits, rate, own=own)
            if not all(path.exists() for path in paths):
                raise CoveyError(f"The Dask workers do not share {str(folder.parent)!r} with you.")
            then()
        counts, far, remarks, some_rows = zip(*receipts, strict=True)
        total = np.sum(counts, axis=0)
        batch = self.model.batch_warnings(np.concatenate(some_rows), sum(far), int(total[1:].sum()))
        return Written(total, [*partitions.warnings, *partitions.located(list(remarks)), *batch])


def label_partitions(data: Any, model: Model, **reading: str | None) -> Labelling:
    """Refuses at once a table that lacks one of the model's columns."""
    partitions = open_partitions(data, **reading)
    model.preparation.read(partitions.form.table(partitions.form.no_cells()))
    return Labelling(partitions, model)


def _label(partition: Partition, model: Model, found: Ints | None = None) -> Ints:
    return model.locate(model.preparation.replay(partition.table), found).labels


def _write(
    partition: Partition,
    model: Model,
    inner_limits: Floats | None,
    rate: float,
    own: tuple[Path, Ints | None],
) -> _Receipt:
    path, found = own
    placed = model.locate(model.preparation.replay(partition.table), found)
    # Distances stay float64, since each column must have one type in every part.
    columns = assignment_columns(placed) | {"distance": placed.distances}
    if inner_limits is not None:
        columns["inner"] = placed.distances <= inner_limits[placed.clusters]
    write_part(path, partition, placed.rows, columns)
    drawn = np.random.default_rng(partition.start).random(len(placed.clusters)) < rate
    return _Receipt(
        placed.counts(model.k),
        int(np.count_nonzero(placed.is_far)),
        placed.rows.warnings,
        model.preparation.transform(placed.rows.originals.filter(drawn), clip=False),
    )
