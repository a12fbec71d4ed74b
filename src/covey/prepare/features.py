"""How each column that is clustered on is read from a table, in its original units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.columns import non_number_cells, non_number_warning
from covey.files.numbers import read_numbers, tidy_text
from covey.files.table import Table
from covey.files.vectors import is_vector
from covey.prepare.categories import as_categories, in_known_spelling
from covey.prepare.dates import to_dates
from covey.prepare.missing import Limits
from covey.prepare.privacy import masked
from covey.prepare.ratings import RatingScale, normalised
from covey.prepare.scaling import Scaling

if TYPE_CHECKING:
    from covey.prepare.text import TextEncoder

NUMBER_KINDS = ("number", "ordinal", "yes/no")
Read = tuple[pl.Series, list[str]]
_UNSCALED = Scaling()

# Units as the number reader names them, which is without a plural's s.
_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour"], 3600),
    "day": 86400,
}
_INCHES = {"inches": 1, "ft": 12}


@dataclass(frozen=True)
class Feature:
    """One column of the table, which becomes one or more columns of the matrix."""

    column: str
    is_number: ClassVar[bool] = False

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it is read from."""
        return (self.column,)

    @property
    def names(self) -> list[str]:
        """Of its columns in the matrix."""
        return [self.column]

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        """Its values, with nulls for missing ones; and warnings. `found` has the table's names."""
        raise NotImplementedError


@dataclass(frozen=True)
class NumberFeature(Feature):
    """A number, or a worded answer as its code."""

    scaling: Scaling = _UNSCALED
    kind: str = "number"  # one of NUMBER_KINDS; the other two are short runs of whole numbers
    decimal: str = "."
    unit: str | None = None
    missing_code: float | None = None
    limits: Limits | None = None  # a value beyond them is a typing error, and counts as missing
    rating_scale: RatingScale | None = None
    is_number: ClassVar[bool] = True

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        name = found[self.column]
        cells = table.frame.get_column(name)
        values, warnings, unit, dtype = cells, [], table.units.get(name), cells.dtype
        if name in table.ambiguous:
            values = read_numbers(table.ambiguous[name].cells).values(self.decimal)
        elif dtype.is_numeric():
            if self.rating_scale is not None and "" in self.rating_scale.codes:
                values = cells.fill_null(0)  # a batch in which nobody ticked the box
        elif self.rating_scale is not None and not dtype.is_nested():
            return _read_answers(cells, self.rating_scale)
        elif dtype == pl.Boolean:
            values = cells.cast(pl.Int8)
        elif dtype == pl.String:
            reading = read_numbers(cells)
            values = reading.values(reading.mark or self.decimal)
            warnings = non_number_warning(
                name, non_number_cells(cells, reading.written & values.is_null())
            )
            unit = reading.units[0] if len(reading.units) == 1 else None
        else:
            held = "dates" if dtype.is_temporal() else "vectors"
            raise CoveyError(f"{name!r} should hold numbers, but holds {held}.")
        values, mismatch = _in_fitted_unit(values, unit, self.unit)
        if self.missing_code is not None:
            values = values.set((values == self.missing_code).fill_null(False), None)
        return values, warnings + mismatch


@dataclass(frozen=True)
class DateFeature(Feature):
    """A date, as days since 1970."""

    date_format: str
    scaling: Scaling = _UNSCALED

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        return to_dates(table.frame[found[self.column]], self.date_format).to_physical(), []


@dataclass(frozen=True)
class CategoryFeature(Feature):
    """An indicator for each category, which is 1 where a row has that category and otherwise 0."""

    categories: tuple[str, ...]
    scalings: tuple[Scaling, ...]

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        name = found[self.column]
        cells, unseen = in_known_spelling(as_categories(table.frame[name]), self.categories)
        # In a batch without its other categories, 65+ or 10% would have been read as a number.
        if table.frame[name].dtype.is_numeric() and (unseen or name in table.annotated):
            written = tidy_text(as_categories(table.as_written(name)))
            written, _ = in_known_spelling(written, self.categories)
            is_known = written.is_in(self.categories).fill_null(False)
            cells, unseen = in_known_spelling(written.zip_with(is_known, cells), self.categories)
        return cells, _unseen_warning(self.column, unseen)

    def positions(self, values: pl.Series) -> Ints:
        """Each value's position in `categories`: -1 if it is missing, and -2 if it is unseen."""
        known = values.cast(pl.Enum(self.categories), strict=False).to_physical().to_numpy()
        positions = np.nan_to_num(known, nan=-2).astype(np.int64)
        if values.has_nulls():
            positions[values.is_null().to_numpy()] = -1
        return positions


@dataclass(frozen=True)
class VectorFeature(Feature):
    """A vector, from one column of lists or from a column for each of its components."""

    size: int
    components: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.components or (self.column,)

    @property
    def names(self) -> list[str]:
        return list(self.components) or [f"{self.column}[{index}]" for index in range(self.size)]

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        cells = table.frame[[found[name] for name in self.columns if name in found] or list(found)]
        if cells.width == self.size and all(dtype.is_numeric() for dtype in cells.dtypes):
            return cells.to_struct(), []  # which copies nothing
        vectors = cells.to_series()
        if is_vector(vectors.dtype) and vectors.dtype.size == self.size:  # type: ignore[attr-defined]
            return vectors, []
        if not any(column.count() for column in cells):
            return pl.Series([None] * cells.height, dtype=pl.Array(pl.Float32, self.size)), []
        raise CoveyError(f"{self.column!r} should hold vectors of {self.size:,} numbers.")

    def matrix(self, values: pl.Series) -> Floats:
        """(rows, size), with NaN for a missing vector."""
        if values.dtype == pl.Struct:
            return values.struct.unnest().to_numpy(order="c")
        return values.to_numpy().reshape(len(values), self.size)


@dataclass(frozen=True)
class TextFeature(VectorFeature):
    """Free text, which is read as the vectors that its encoder gives."""

    encoder: "TextEncoder" = field(kw_only=True, compare=False)

    def read(self, table: Table, found: Mapping[str, str]) -> Read:
        texts = masked(table.frame[found[self.column]].cast(pl.String)).fill_null("")
        vectors = self.encoder.encode(texts.to_list())
        return pl.Series(vectors, dtype=pl.Array(pl.Float32, self.size)), []


def answer_codes(cells: pl.Series, scale: RatingScale) -> pl.Series:
    """Worded answers as numbers. One that is not on the scale becomes null."""
    cells = cells.cast(pl.String).fill_null("")
    codes = {cell: scale.codes.get(normalised(cell)) for cell in cells.unique().to_list()}
    return cells.replace_strict(codes, return_dtype=pl.Int64).cast(pl.Int64)


def _read_answers(cells: pl.Series, scale: RatingScale) -> Read:
    values = cells.unique(maintain_order=True).drop_nulls().cast(pl.String).to_list()
    unseen = [value for value in values if normalised(value) not in scale.codes]
    return answer_codes(cells, scale), _unseen_warning(cells.name, unseen)


def _unseen_warning(name: str, values: list[str]) -> list[str]:
    if not values:
        return []
    values = masked(pl.Series(values)).unique(maintain_order=True).to_list()
    return [f"{name!r} holds {quoted(values)}, which the fitted rows did not."]


def _in_fitted_unit(values: pl.Series, unit: str | None, fitted: str | None) -> Read:
    """A few rows of 1h 30m may all be like 2h, and so be read in hours."""
    if unit is None or fitted is None or unit == fitted:
        return values, []
    for sizes in (_SECONDS, _INCHES):
        if unit in sizes and fitted in sizes:
            return values * sizes[unit] / sizes[fitted], []
    return values, [
        f"{values.name!r} is in {unit!r}, but the fitted rows were in {fitted!r}. Its numbers "
        "were taken as they are."
    ]
