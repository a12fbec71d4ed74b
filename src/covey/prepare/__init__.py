"""Prepares a table for clustering as an expert would, and records each decision.

The steps: check the `options`, set aside `summary_rows`, judge the columns' `roles`, make a
`selection`, and fit their `encoding`. What is fitted is a `Preparation`, which can be `saved` and
replayed on new rows.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.source import Source
from covey.files.table import Table, kept_rows
from covey.prepare.advice import (
    dominance_warnings,
    geo_suggestions,
    letter_case_warnings,
    text_suggestions,
)
from covey.prepare.categories import as_categories, in_commonest_spelling
from covey.prepare.dates import date_format, to_dates
from covey.prepare.decisions import Decision, column_decisions, row_decisions, value_decisions
from covey.prepare.encoding import fit_preparation, list_features, number_feature, with_limits
from covey.prepare.features import NumberFeature, TextFeature, answer_codes
from covey.prepare.imputation import RowSample, content_order
from covey.prepare.missing import find_typing_errors
from covey.prepare.options import ColumnOptions, check_options, read_row_weights
from covey.prepare.preparation import NO_WEIGHT, Preparation, PreparedRows
from covey.prepare.privacy import masked, masked_categories, safe_messages
from covey.prepare.ratings import RatingScale
from covey.prepare.roles import Kind
from covey.prepare.selection import ColumnSelection, select_columns
from covey.prepare.summary_rows import find_country_column, find_summary_rows

if TYPE_CHECKING:
    from covey.files.partitions.source import DaskSource
    from covey.prepare.partitions import Sampling

_OPTIONS_BESIDE_LIKE = ("describe", "exclude", "row_weight")  # an earlier model fixes the rest


@dataclass(frozen=True)
class Prepared(PreparedRows):
    """Only `table.frame` holds the values of excluded columns and of contact details."""

    table: Table
    columns_left_out: dict[str, str]
    describing: list[str]  # unused categories, worded answers and dates
    unused_measurements: list[str]
    label_column: str | None
    decisions: list[Decision]
    suggestions: list[str]
    sampling: "Sampling | None" = None  # if these rows are only a sample of the source
    row_weights: Floats | None = None  # of the kept rows
    outcomes: list[str] = field(default_factory=list)  # the columns in --describe, in its order
    text_column: str | None = None  # that is clustered on, or that stands beside the vectors
    rating_scales: dict[str, RatingScale] = field(default_factory=dict)
    unused_numbers: Preparation | None = None  # how `unused_measurements` are read

    def reweighted(self, feature_weights: Floats) -> "Prepared":
        """With each column of the matrix multiplied by its weight."""
        weights = tuple(feature_weights.tolist())
        return replace(self, preparation=replace(self.preparation, feature_weights=weights))

    @property
    def columns_used(self) -> list[str]:
        return self.preparation.columns

    def with_random_fills(self, values: Floats, seed: int) -> Floats:
        """`values`, or a copy in which each missing value is drawn from similar rows.

        Clusters should be searched for and judged on these. In `values`, the many rows that were
        given one typical value would look like a cluster.
        """
        preparation, originals = self.preparation, self.originals
        if preparation.fill_groups is None or not any(originals.null_count().row(0)):
            return values
        lacking = np.flatnonzero(
            originals.select(pl.any_horizontal(pl.all().is_null())).to_series()
        )
        lacking = lacking[content_order(originals[lacking])]
        ranks = np.argsort(np.argsort(originals.columns))
        rows = preparation.fill_groups.fill_at_random(
            preparation.scaled(originals[lacking]).T.copy(),
            preparation.scaled(RowSample.of(originals).with_repeats()).T.copy(),
            preparation.fill_columns(),
            lambda owner: np.random.default_rng([seed, ranks[owner]]).random(len(lacking)),
        )
        preparation.finish(rows)
        drawn = values.copy()
        drawn[lacking] = rows
        return drawn

    def measurements(self) -> pl.DataFrame:
        """The kept rows of the numbers in use, in original units. Worded answers are codes."""
        numbers = [feature.column for feature in self.preparation.features if feature.is_number]
        if not numbers:
            return pl.DataFrame()
        frame = self.originals[numbers]
        return frame.cast(dict.fromkeys(set(frame.dtypes) - {pl.Float64}, pl.Float64))

    def described(self) -> pl.DataFrame:
        """The kept rows of every other column that may be shown, and of worded answers in use.

        Categories are text, worded answers are an Enum from low to high, and numbers are floats.
        """
        used = [] if self.preparation.has_vectors else self.preparation.features
        words = [f.column for f in used if not f.is_number or getattr(f, "rating_scale", None)]
        columns = [self._as_words(name) for name in [*self.describing, *words]]
        if (reader := self.unused_numbers) is not None:
            numbers = kept_rows(reader.read(self.table)[0], self.kept)
            columns += reader.without_typing_errors(numbers).cast(pl.Float64).get_columns()
        return pl.DataFrame(columns)

    def texts(self) -> pl.Series | None:
        """The kept rows of `text_column`, with contact details masked."""
        if self.text_column is None:
            return None
        return masked(self._kept(self.text_column).cast(pl.String))

    def row_names(self, positions: Ints) -> pl.Series | None:
        """What `label_column` calls these rows of the table, with contact details masked."""
        if self.label_column is None:
            return None
        return masked(as_categories(self.table.frame[self.label_column].gather(positions)))

    def _as_words(self, name: str) -> pl.Series:
        column = self._kept(name)
        if (scale := self.rating_scales.get(name)) is not None:
            labels = pl.Series(name, scale.labels, pl.Enum(scale.labels))
            return labels.gather(answer_codes(column, scale) - scale.first)
        if form := date_format(column):
            return to_dates(column, form)
        return masked_categories(in_commonest_spelling(as_categories(column)))

    def _kept(self, name: str) -> pl.Series:
        column = self.table.frame[self.table.find(name)].alias(name)
        return column.filter(self.kept) if self.set_aside else column


def prepare_source(source: Source, most_rows: int, **options: Any) -> Prepared:
    """Prepare every row or, of a table in partitions, a sample of at most about `most_rows`."""
    if (table := source.whole_table(most_rows)) is not None:
        return prepare_table(table, **options)
    from covey.prepare.partitions import prepare_from_sample

    return prepare_from_sample(cast("DaskSource", source), most_rows, **options)


def prepare_table(table: Table, like: Preparation | None = None, **given: Any) -> Prepared:
    """Choose the rows and columns to cluster, and fit their scaling, unless it is to be `like` one.

    The other keywords are those of `check_options`. With `like`, those that it fixes are ignored.
    """
    if like is not None:
        given = {name: given[name] for name in _OPTIONS_BESIDE_LIKE if name in given}
        is_text = isinstance(like.features[0], TextFeature)
        given |= {"scale": like.scale, "text": like.columns[0] if is_text else None}
    options = check_options(table, **given)
    fixed = None if like is None else _columns_like(like, table, options)
    countries = find_country_column(table.frame)
    unwanted = find_summary_rows(table, countries)
    weights = None if options.row_weight is None else read_row_weights(table, options.row_weight)
    if weights is not None:
        unwanted[NO_WEIGHT] = weights == 0
    frame = _wanted_rows(table, unwanted)
    selection = select_columns(table, frame, options, fixed)
    unscaled = like or list_features(table, frame, selection, options)
    unscaled = replace(unscaled, excluded=tuple(options.exclude), row_weight=options.row_weight)
    if unscaled.has_vectors:  # a vector is no total, even if the numbers beside it are
        unwanted = {reason: rows for reason, rows in unwanted.items() if reason == NO_WEIGHT}
    elif countries is not None:
        unscaled = replace(unscaled, country_column=countries)
    originals, warnings = unscaled.read(table)
    rows = unscaled.select_rows(originals, unwanted, warnings)
    if not rows.kept.any():
        raise CoveyError(f"No row of {table.name} has values in {quoted(selection.used)}.")
    weights = None if weights is None else weights[rows.kept]
    if options.scale != "none":
        rows = _without_typing_errors(rows)
    if like is None:
        rows = replace(rows, preparation=fit_preparation(rows.preparation, rows.originals, weights))
    return _explained(table, frame, rows, selection, options, weights)


def _columns_like(like: Preparation, table: Table, options: ColumnOptions) -> list[str]:
    """The table's names for the columns that an earlier model uses."""
    columns, withheld = list(like.find_columns(table).values()), options.withheld
    for name in columns:
        if name in withheld:
            raise CoveyError(
                f"The model of --like uses {name!r}, so it cannot be in {withheld[name]}."
            )
    return columns


def _wanted_rows(table: Table, unwanted: dict[str, Mask]) -> pl.DataFrame:
    is_unwanted = np.any([*unwanted.values()], axis=0)
    return kept_rows(table.frame, ~is_unwanted) if is_unwanted.any() else table.frame


def _without_typing_errors(rows: PreparedRows) -> PreparedRows:
    """With limits on the columns that hold such errors, nulls in their place, and warnings."""
    numbers = [feature.column for feature in rows.preparation.features if feature.is_number]
    limits = find_typing_errors(rows.originals[numbers]) if numbers else {}
    preparation = with_limits(rows.preparation, limits)
    warnings = [*rows.warnings, *preparation.typing_error_warnings(rows)]
    originals = preparation.without_typing_errors(rows.originals)
    return replace(rows, preparation=preparation, originals=originals, warnings=warnings)


def _explained(
    table: Table,
    frame: pl.DataFrame,
    rows: PreparedRows,
    selection: ColumnSelection,
    options: ColumnOptions,
    weights: Floats | None,
) -> Prepared:
    """The fitted rows with all that describes them: the other columns, decisions and advice."""
    personal = [name for name, role in selection.roles.items() if role.kind is Kind.PERSONAL]
    hidden = {*personal, *options.exclude}
    table = replace(table, notes=tuple(safe_messages(table.notes, hidden)))
    warnings = [*safe_messages(table.warnings, hidden), *rows.warnings]
    warnings += dominance_warnings(rows) + letter_case_warnings(rows)
    reader = None
    if features := [number_feature(table, frame[name]) for name in selection.unused_measurements]:
        reader = Preparation(tuple(features), "none")
        numbers = kept_rows(reader.read(table)[0], rows.kept)
        unused = _without_typing_errors(PreparedRows(reader, rows.kept, {}, [], numbers))
        reader, warnings = unused.preparation, warnings + unused.warnings
    used = (f for f in rows.preparation.features if isinstance(f, NumberFeature))
    labels, countries = (
        None if name is None or name in hidden else table.frame.get_column(name, default=None)
        for name in (selection.label, rows.preparation.country_column)
    )
    shown = {*selection.describing, *selection.unused_measurements}
    suggestions = geo_suggestions(rows)
    if options.columns is None:
        suggestions += text_suggestions(selection, options.withheld)
    return Prepared(
        **vars(replace(rows, warnings=list(dict.fromkeys(warnings)))),
        table=table,
        columns_left_out=selection.left_out,
        describing=selection.describing,
        unused_measurements=selection.unused_measurements,
        label_column=selection.label,
        decisions=[
            *column_decisions(selection),
            *row_decisions(rows, labels, countries),
            *value_decisions(rows),
        ],
        suggestions=suggestions,
        row_weights=weights,
        outcomes=[name for name in options.describe if name in shown],
        text_column=selection.text,
        rating_scales=selection.rating_scales
        | {feature.column: feature.rating_scale for feature in used if feature.rating_scale},
        unused_numbers=reader,
    )
