"""Prepares a table for clustering as an expert would, and records each decision."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice
from covey.core.words import quoted
from covey.files.source import Source
from covey.files.table import Table
from covey.prepare.advice import column_suggestions, dominance_warnings, geo_suggestions
from covey.prepare.dates import date_format, to_dates
from covey.prepare.decisions import Decision, column_decisions, row_decisions, value_decisions
from covey.prepare.feature import as_categories
from covey.prepare.fitting import fit_scalings, list_features
from covey.prepare.preparation import PreparedRows
from covey.prepare.roles import Kind
from covey.prepare.scaling import SCALES
from covey.prepare.selection import ColumnOptions, find_columns, select_columns
from covey.prepare.totals import find_totals

if TYPE_CHECKING:
    from covey.files.partitions.source import DaskSource
    from covey.prepare.partitions import Sampling

Names = Iterable[object]


@dataclass(frozen=True)
class Prepared(PreparedRows):
    table: Table
    columns_left_out: dict[str, str]
    describing: list[str]
    unused_measurements: list[str]
    label_column: str | None
    decisions: list[Decision]
    suggestions: list[str]
    sampling: "Sampling | None" = None  # if these rows are only a sample of the source
    row_weights: Floats | None = None  # of the kept rows

    def reweighted(self, feature_weights: Floats) -> "Prepared":
        """With each column of the matrix multiplied by its weight."""
        weights = tuple(feature_weights.tolist())
        return replace(self, preparation=replace(self.preparation, feature_weights=weights))

    @property
    def columns_used(self) -> list[str]:
        return self.preparation.columns

    def measurements(self) -> pl.DataFrame:
        """The kept rows of the numeric columns in use, in original units, with null for gaps."""
        features = zip(self.preparation.features, self.originals, strict=True)
        return pl.DataFrame({f.column: c.cast(pl.Float64) for f, c in features if f.is_number})

    def described(self) -> pl.DataFrame:
        """The kept rows of the other telling columns: as text, dates or, if measured, floats."""
        encoded = (f.column for f in self.preparation.features if not f.is_number)
        columns = []
        for name in dict.fromkeys([*self.describing, *encoded]):
            column = self._kept(name)
            form = date_format(column)
            columns.append(to_dates(column, form) if form else as_categories(column))
        columns += [self._kept(name).cast(pl.Float64) for name in self.unused_measurements]
        return pl.DataFrame(columns)

    def _kept(self, name: str) -> pl.Series:
        column = self.table.frame[name]
        return column.filter(self.kept) if self.set_aside else column


def prepare_source(source: Source, most_rows: int, **options: Any) -> Prepared:
    """Prepare every row or, of a table in partitions, a sample of at most about `most_rows`."""
    if (table := source.whole_table(most_rows)) is not None:
        return prepare(table, **options)
    from covey.prepare.partitions import prepare_from_sample

    return prepare_from_sample(cast("DaskSource", source), most_rows, **options)


def prepare(
    table: Table,
    columns: Names | None = None,
    exclude: Names | None = None,
    scale: str = "auto",
    geo: Names | None = None,
) -> Prepared:
    """Choose the rows and columns to cluster, fill their gaps and scale them."""
    options = _check_options(table, columns, exclude, scale, geo)
    totals = find_totals(table)
    selection = select_columns(table, totals, options)
    unscaled = list_features(table, selection, totals, options)
    originals, warnings = unscaled.read(table)
    warnings = list(dict.fromkeys([*table.warnings, *warnings]))
    rows = unscaled.apply(originals, totals, warnings)
    if not rows.kept.any():
        raise CoveyError(f"No row of {table.name} has numbers in {quoted(selection.used)}.")
    rows = replace(rows, preparation=fit_scalings(unscaled, rows.originals))
    rows.warnings.extend(dominance_warnings(rows))
    describing = selection.unused(Kind.CATEGORY, Kind.DATE)
    suggestions = geo_suggestions(rows)
    if options.columns is None and not options.exclude:
        suggestions += column_suggestions(selection.used, describing)
    return Prepared(
        **vars(rows),
        table=table,
        columns_left_out=selection.left_out,
        describing=describing,
        unused_measurements=selection.unused(Kind.MEASUREMENT),
        label_column=selection.label,
        decisions=[
            *column_decisions(selection, describing),
            *row_decisions(table, rows, selection.label),
            *value_decisions(rows),
        ],
        suggestions=suggestions,
    )


def _check_options(
    table: Table, columns: Names | None, exclude: Names | None, scale: str, geo: Names | None
) -> ColumnOptions:
    check_choice(scale, "scale", SCALES)
    excluded = [] if exclude is None else find_columns(table, exclude)
    named = None if columns is None else find_columns(table, columns)
    if geo is not None:
        place = find_columns(table, geo)
        if len(place) != 2:
            raise CoveyError(f"--geo takes two columns, latitude then longitude, not {geo!r}.")
        if named is not None and set(named) != set(place):
            raise CoveyError(f"--geo clusters on place alone, so it cannot take --columns {named}.")
        if scale not in ("auto", "none"):
            raise CoveyError(f"--geo measures in kilometres, so it cannot take --scale {scale}.")
        named, scale = place, "none"
    if named == []:
        raise CoveyError("--columns is empty. Name at least one column, or leave the option out.")
    if both := [name for name in named or [] if name in excluded]:
        raise CoveyError(f"{quoted(both)} cannot be both used and in --exclude.")
    return ColumnOptions(named, excluded, scale, geo is not None)
