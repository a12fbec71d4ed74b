"""Prepares a partitioned table: a sample chooses the columns, and every row sets the scaling."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.words import count
from covey.files.partitions.source import DaskSource, WorkerPartition
from covey.files.source import Partition
from covey.files.table import Table
from covey.geometry.moments import Moments
from covey.prepare import Prepared, prepare_table
from covey.prepare.advice import dominance_warnings
from covey.prepare.columns import present_values
from covey.prepare.decisions import set_aside_decision, value_decisions
from covey.prepare.encoding import fit_preparation, with_limits
from covey.prepare.features import NumberFeature
from covey.prepare.imputation import RowSample
from covey.prepare.missing import Limits, plausible_limits
from covey.prepare.preparation import Preparation, check_magnitude
from covey.prepare.privacy import safe_messages
from covey.prepare.quantiles import exact_quantiles
from covey.prepare.roles import is_constant
from covey.prepare.scaling import QUARTILES, Scaling, Summary, plain_scaling, summarise
from covey.prepare.selection import run_positions
from covey.prepare.summary_rows import TOTAL_ROW

_MAX_CELLS, _MIN_ROWS = 4_000_000, 1000
_DISTINCT_ROWS = 3  # enough for a missing value and two others
_FROM_ALL_ROWS = ("standard", "minmax", "robust")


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


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the prepared rows were drawn from a larger table, and that table's own counts."""

    sample: TableSample
    kept: list[int]  # how many rows of each partition are clustered
    set_aside: dict[str, int]  # how many rows are not, by reason
    totals: Ints  # the sample's total rows, as positions in the whole table

    @property
    def source(self) -> DaskSource:
        return self.sample.partitions

    @property
    def positions(self) -> Ints:
        return self.sample.positions


def with_more_rows(prepared: Prepared, positions: Ints) -> Prepared:
    """Add the rows at `positions`, which are not set aside, to the prepared sample."""
    sampling = prepared.sampling
    assert sampling is not None
    sample = sampling.sample.joined(positions)
    rows = _replayed(prepared, sample, sampling.totals)
    return replace(rows, sampling=replace(sampling, sample=sample))


class _PartitionSummary(NamedTuple):
    kept: int
    set_aside: dict[str, int]
    missing: Ints  # for each feature
    summaries: Floats  # a row for each feature that is a number
    sample: RowSample | None  # from which missing values are filled
    sampled_totals: Ints  # the sample's total rows, as positions in the whole table
    warnings: list[str]


def prepare_from_sample(partitions: DaskSource, most_rows: int, **options: Any) -> Prepared:
    if options.get("row_weight") is not None:
        raise CoveyError(
            f"--row-weight cannot be used on Dask with more than {most_rows:,} rows. Use the local "
            "engine."
        )
    sample, table = _draw_sample(partitions, most_rows)
    rows = prepare_table(table, **options)  # chooses the columns, and says how each is read
    sampled = partitions.split(sample.positions)
    parts = partitions.gather(_summarise, rows.preparation, own=sampled)
    finds_errors = options.get("scale") != "none" and not rows.preparation.geo
    if finds_errors and (limits := _unsampled_typing_errors(rows, parts)):
        rows = replace(rows, preparation=with_limits(rows.preparation, limits))
        parts = partitions.gather(_summarise, rows.preparation, own=sampled)
    kept, totals = [part.kept for part in parts], np.concatenate([p.sampled_totals for p in parts])
    set_aside = dict(sum((Counter(part.set_aside) for part in parts), Counter()))
    rows = _replayed(rows, sample, totals)
    if options.get("like") is None and (samples := [p.sample for p in parts if p.sample]):
        known = _scalings_from_all_rows(partitions, rows, _summaries(rows, parts), sum(kept))
        fills = RowSample.merged(samples)
        fitted = fit_preparation(rows.preparation, rows.originals, None, known, fills)
        rows = replace(rows, preparation=fitted)
    decisions = [
        *(each for each in rows.decisions if each.subject in rows.columns_left_out),
        *(set_aside_decision(count(size, "row"), why) for why, size in set_aside.items()),
        *value_decisions(rows, sum(kept), np.sum([p.missing for p in parts], axis=0).tolist()),
    ]
    warnings = [
        *safe_messages(partitions.warnings, _hidden_columns(rows)),
        *partitions.locate_warnings([part.warnings for part in parts]),
        *dominance_warnings(rows),
    ]
    sampling = Sampling(sample, kept, set_aside, totals)
    return replace(rows, decisions=decisions, warnings=warnings, sampling=sampling)


def _draw_sample(partitions: DaskSource, most_rows: int) -> tuple[TableSample, Table]:
    """Random rows from all over the table; and a table in which to judge the columns."""
    height, rng = partitions.height, np.random.default_rng(0)
    width = sum(getattr(dtype, "size", 1) for dtype in partitions.common.schema.values())
    size = min(most_rows, height, max(_MAX_CELLS // width, _MIN_ROWS))
    edges = np.arange(size + 1) * height // size
    drawn = rng.integers(edges[:-1], edges[1:])  # one row from each of many equal stretches
    runs = run_positions(height)[:size]
    seen = TableSample(partitions, positions := np.union1d(drawn, runs), partitions.take(positions))
    seen = seen.joined(_rows_that_differ(seen))
    judged = seen.table()
    return seen.only(drawn), replace(judged, runs=judged.frame[seen.positions.searchsorted(runs)])


def _rows_that_differ(sample: TableSample) -> Ints:
    """Rows that show a column to vary, though it is constant in the sample."""
    flat = [column for column in sample.cells if not column.dtype.is_nested()]
    names = [column.name for column in flat if column.drop_nulls().n_unique() < 2]
    found = sample.partitions.gather(_first_values, names) if names else []
    firsts = (pl.concat(frames) for frames in zip(*found, strict=True))
    rows = [each["row"][each["value"].arg_unique().head(_DISTINCT_ROWS)] for each in firsts]
    return np.concatenate([np.empty(0, np.int64), *rows])


def _first_values(partition: WorkerPartition, names: list[str]) -> list[pl.DataFrame]:
    found = []
    for name in names:
        rows = partition.cells[name].arg_unique().head(_DISTINCT_ROWS).cast(pl.Int64)
        values = partition.cells[name].gather(rows).hash()
        found.append(pl.DataFrame({"row": rows + partition.start, "value": values}))
    return found


def _hidden_columns(prepared: Prepared) -> set[str]:
    return prepared.columns_left_out.keys() - {*prepared.describing, *prepared.unused_measurements}


def _replayed(prepared: Prepared, sample: TableSample, totals: Ints) -> Prepared:
    """The same preparation, with the rows of `sample`."""
    table, preparation = sample.table(), prepared.preparation
    table = replace(table, notes=prepared.table.notes)
    unwanted = preparation.summary_rows(table) | {TOTAL_ROW: np.isin(sample.positions, totals)}
    rows = preparation.select_rows(preparation.read(table)[0], unwanted, prepared.warnings)
    if not rows.kept.any():
        raise CoveyError(f"Almost no row of {table.name} has values to cluster on.")
    rows = replace(rows, originals=preparation.without_typing_errors(rows.originals))
    return replace(prepared, **vars(rows), table=table)


def _summarise(partition: Partition, preparation: Preparation, sampled: Ints) -> _PartitionSummary:
    rows = preparation.replay(partition.table)
    originals, summaries = preparation.without_typing_errors(rows.originals), []
    for feature in _numbers(preparation):
        values = present_values(originals[feature.column])
        check_magnitude(feature.column, max(values.min(initial=0), values.max(initial=0), key=abs))
        summaries.append(summarise(values))
    return _PartitionSummary(
        originals.height,
        {reason: len(positions) for reason, positions in rows.set_aside.items()},
        np.array(originals.null_count().row(0)),
        np.array(summaries, float).reshape(-1, len(Summary._fields)),
        None if preparation.geo or preparation.has_vectors else RowSample.of(originals),
        partition.start + np.intersect1d(sampled, rows.set_aside.get(TOTAL_ROW, sampled[:0])),
        rows.warnings,
    )


def _numbers(preparation: Preparation) -> list[NumberFeature]:
    return [feature for feature in preparation.features if isinstance(feature, NumberFeature)]


def _summaries(rows: Prepared, parts: list[_PartitionSummary]) -> dict[str, Summary]:
    """Of each column of numbers, over the whole table."""
    stacked = np.stack([part.summaries for part in parts], axis=2)
    numbers = _numbers(rows.preparation)
    return {feature.column: _pooled(*own) for feature, own in zip(numbers, stacked, strict=True)}


def _pooled(
    sizes: Floats, means: Floats, deviations: Floats, least: Floats, most: Floats
) -> Summary:
    """One summary from those of the partitions."""
    whole = Moments(sizes, means, deviations * np.sqrt(np.maximum(sizes - 1, 0))).pooled()
    figures = whole.means, whole.deviations(), least.min(), most.max()
    return Summary(int(whole.sizes), *map(float, figures))


def _unsampled_typing_errors(rows: Prepared, parts: list[_PartitionSummary]) -> dict[str, Limits]:
    """Limits for the columns whose least or greatest value is far beyond the sample's values."""
    found = {}
    for name, summary in _summaries(rows, parts).items():
        values = np.r_[present_values(rows.originals[name]), summary.least, summary.most]
        if summary.size and (limits := plausible_limits(values)):
            found[name] = limits
    return found


def _scalings_from_all_rows(
    partitions: DaskSource, rows: Prepared, summaries: dict[str, Summary], height: int
) -> dict[str, Scaling]:
    """Those of a named scaling, and of any column that varies only outside the sample."""
    scale = rows.preparation.scale
    samples = {
        name: present_values(rows.originals[name])
        for name, summary in summaries.items()
        if summary.least < summary.most
        and (scale in _FROM_ALL_ROWS or is_constant(rows.originals[name]))
    }
    # Elsewhere the median only fills missing values in rows yet to come, which is not worth a pass.
    ranked = [name for name in samples if scale == "robust" or summaries[name].size < height]
    quartiles = {
        name: np.quantile(values if len(values) else summaries[name].mean, QUARTILES)
        for name, values in samples.items()
    }
    if ranked:
        run = partial(partitions.map, _on_sorted_columns, rows.preparation, ranked)
        sizes = [summaries[name].size for name in ranked]
        exact = exact_quantiles(run, [samples[name] for name in ranked], sizes, QUARTILES)
        quartiles |= dict(zip(ranked, exact, strict=True))
    return {name: plain_scaling(scale, summaries[name], quartiles[name]) for name in samples}


def _on_sorted_columns(
    partition: Partition,
    preparation: Preparation,
    names: list[str],
    task: Callable[..., Any],
    argument: Any,
) -> Any:
    originals = preparation.without_typing_errors(preparation.replay(partition.table).originals)
    return task([np.sort(present_values(originals[name])) for name in names], argument)
