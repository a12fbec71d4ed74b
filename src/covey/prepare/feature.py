"""One column of the matrix, and how it is read from a table or from a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl

from covey.core.arrays import LARGEST_VALUE
from covey.core.errors import CoveyError
from covey.files.columns import stray_cells, stray_warning
from covey.files.numbers import read_numbers
from covey.files.table import Table
from covey.prepare.dates import FORMATS, to_dates
from covey.prepare.scaling import Scaling
from covey.prepare.units import in_fitted_unit


@dataclass(frozen=True)
class Feature:
    """A number, a date in days, or whether a cell is one category."""

    column: str
    scaling: Scaling = field(default_factory=Scaling)
    category: str | None = None
    date_format: str | None = None
    decimal: str = "."
    unit: str | None = None
    gap_code: float | None = None

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"

    @property
    def is_number(self) -> bool:
        return self.category is None and self.date_format is None

    def read(self, table: Table, column: str) -> tuple[pl.Series, list[str]]:
        """Its values in original units, with nulls for gaps; and warnings."""
        cells = table.frame[column]
        if self.category is not None:
            return (as_categories(cells) == self.category).cast(pl.Int8), []
        if self.date_format is not None:
            return to_dates(cells, self.date_format).to_physical(), []
        if cells.dtype.is_temporal():
            raise CoveyError(f"{column!r} should hold numbers, but holds dates such as {cells[0]}.")
        values, warnings = cells.cast(pl.Int8) if cells.dtype == pl.Boolean else cells, []
        unit = table.units.get(column)
        if column in table.unsettled:
            values = read_numbers(table.unsettled[column].cells).values(self.decimal)
        elif cells.dtype == pl.String:
            reading = read_numbers(cells)
            values = reading.values(reading.mark or self.decimal)
            warnings = stray_warning(column, stray_cells(cells, reading.written & values.is_null()))
            unit = reading.units[0] if len(reading.units) == 1 else None
        values, mismatch = in_fitted_unit(values, unit, self.unit)
        if self.gap_code is not None:
            values = values.set((values == self.gap_code).fill_null(False), None)
        return values, warnings + mismatch

    @classmethod
    def from_json(cls, data: Any) -> "Feature":
        check_fields(data, cls)
        check_fields(scaling := data["scaling"], Scaling)
        numbers = {**scaling, "gap_code": data["gap_code"]}
        for name, value in numbers.items():
            if value is not None or name not in ("log_unit", "gap_code"):
                is_number = type(value) in (int, float) and abs(value) <= 4 * LARGEST_VALUE
                is_divisor = name in ("spread", "log_unit")
                check_saved(is_number and (value > 0 or not is_divisor), name, value)
                numbers[name] = float(value)
        check_saved(isinstance(data["column"], str), "column", data["column"])
        for name in ("category", "unit"):
            check_saved(isinstance(data[name], str | None), name, data[name])
        check_saved(data["date_format"] in (None, *FORMATS), "date_format", data["date_format"])
        check_saved(data["decimal"] in (".", ","), "decimal", data["decimal"])
        return cls(**{**data, "gap_code": numbers.pop("gap_code"), "scaling": Scaling(**numbers)})


def as_categories(column: pl.Series) -> pl.Series:
    """Cells as text, spelled alike whether a file held 1 or 1.0, TRUE or true."""
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        return text.str.strip_suffix(".0") if column.dtype.is_float() else text
    return text.replace({"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"})


def check_fields(data: Any, kind: type) -> None:
    names = {part.name for part in fields(kind)}
    check_saved(isinstance(data, Mapping) and set(data) == names, kind.__name__.lower(), data)


def check_saved(is_sound: bool, name: str, value: Any) -> None:
    if not is_sound:
        raise CoveyError(f"The saved preparation is damaged: its {name} is {repr(value)[:80]}.")
