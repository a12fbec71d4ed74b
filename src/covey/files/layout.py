"""Finds the table in a grid of cells: below the titles and the header, above the footnotes."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covey.core.arrays import Ints, Mask
from covey.core.words import count, quoted
from covey.files.columns import Convention, type_columns
from covey.files.header import RULER, Row, RowSummary, find_header, name_columns
from covey.files.table import Table, unique_names
from covey.files.words import SERIAL, YEAR, is_id_name

_NO_ROWS = np.empty(0, np.int64)
_MAX_LABEL_LEVELS = 4


@dataclass(frozen=True, kw_only=True)
class Messages:
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout(Messages):
    names: list[str]  # one for each column of the grid
    header: Row | None  # the row that gave most of the names
    start: int  # the first row below the header
    numeric: Mask  # the columns that hold mostly numbers
    usual_numbers: float  # how many numbers a data row has


def find_layout(grid: pl.DataFrame) -> Layout:
    """Where the data starts in `grid`, and what its columns are called."""
    rows = RowSummary(grid.head(_window(grid)))
    header_rows, start = find_header(rows)
    if header_rows:
        names, main = name_columns(rows, header_rows, start)
        header, lines = grid.row(main), len(header_rows)
        notes = [f"The header takes {lines} lines."] if lines > 1 else []
        if grid.width == 1 and " " in names[0]:  # it may just as well be the first of the texts
            notes.append(f"The first line, {quoted(names)}, was taken as the column's name.")
    else:
        names, header = [""] * grid.width, None
        notes = ["There is no header, so columns are named by position."]
    above = np.flatnonzero(~rows.blank[: min(header_rows, default=start)])
    if len(above):
        notes.append(f"Skipped {_describe(rows, above)} above the table.")
    warnings = _second_table(rows, above, "above")
    return Layout(
        unique_names(names),
        header,
        start,
        rows.numeric,
        rows.usual,
        notes=tuple(notes),
        warnings=warnings,
    )


def may_have_footer(body: pl.DataFrame, layout: Layout) -> bool:
    """False if every row has been parsed as a full row of numbers, which no footnote is."""
    numeric = np.flatnonzero(layout.numeric).tolist()
    dtypes = body.dtypes
    if len(numeric) < 2 or not all(dtypes[index].is_numeric() for index in numeric):
        return True
    columns = map(body.to_series, numeric)
    return any(column.has_nulls() or not math.isfinite(column.sum()) for column in columns)


def drop_footer(body: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Messages]:
    """The last rows of a table without what is written below them."""
    offset = max(0, body.height - _window(body))
    if body.is_empty() or not layout.numeric.any():
        return body, Messages()
    rows = RowSummary(body.slice(offset), layout.numeric, layout.usual_numbers)
    data = np.flatnonzero(rows.data)
    if not len(data):
        return body, Messages()
    for row in rows.table_openings():
        if row > data[0] and rows.grid.row(row) != layout.header:
            data = data[data < row]
            break
    lead = rows.grid.to_series().str.len_chars().fill_null(0).to_numpy()
    long = (lead > max(20, 1.5 * lead[data].max())) & (rows.numbers == 0)
    # A row with few numbers or none is still data, until something marks the end of the table.
    usual = rows.filled[data].max()
    misshapen = (rows.words > rows.numbers) & ((2 * rows.filled <= usual) | (rows.filled > usual))
    ends = rows.blank | rows.is_note | long | misshapen
    end = next((row for row in range(data[-1] + 1, len(ends)) if ends[row]), len(ends))
    below = end + np.flatnonzero(~rows.blank[end:])
    notes = (f"Skipped {_describe(rows, below)} below the table.",) if len(below) else ()
    warnings = _second_table(rows, below, "below")
    return body.head(offset + end), Messages(notes=notes, warnings=warnings)


def drop_filler(body: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """`body` without its blank rows and repeats of the header, whether or not it is parsed yet."""
    filler = np.concatenate([blank_rows(body), _header_repeats(body, layout.header or ())])
    return body.filter(~np.isin(np.arange(body.height), filler)) if len(filler) else body


def finish_table(cells: pl.DataFrame, convention: Convention, *messages: Messages) -> Table:
    """The table that a file's data rows make, with the `messages` on how they were found."""
    table = type_columns(cells, convention)
    notes = [*(note for each in messages for note in each.notes), *table.notes]
    warnings = [*(warning for each in messages for warning in each.warnings), *table.warnings]
    if labels := _filled_labels(cells, table.frame):
        names = quoted([label.name for label in labels])
        notes.append(f"In {names}, a blank cell was taken to repeat the label above it.")
        table = replace(table, frame=table.frame.with_columns(labels))
    return replace(table, notes=tuple(notes), warnings=tuple(warnings))


def _filled_labels(cells: pl.DataFrame, frame: pl.DataFrame) -> list[pl.Series]:
    """The leading columns that label each group of rows once, as merged cells do, filled in.

    `cells` tell a blank from an NA, which is a missing value. Groups nest from left to right,
    so beside a date or a name on every row, a holiday or an allergy is never filled in.
    """
    filled = []
    groups = np.zeros(frame.height, np.int64)
    leading = [frame.to_series(i) for i in range(min(_MAX_LABEL_LEVELS, frame.width - 1))]
    if not any(column.has_nulls() for column in leading):
        return []
    for column in leading:
        if column.dtype.is_integer() and SERIAL.end(column.name) and not is_id_name(column.name):
            continue  # a row number
        if column.dtype != pl.String and not YEAR.equal(column.name):
            break
        if not column.has_nulls():
            groups += column.rle_id().to_numpy()
            continue
        is_written = column.is_not_null().to_numpy()
        blanks = cells[column.name].filter(~is_written).cast(pl.String).str.strip_chars()
        if (blanks != "").any() or not _open_groups(column, is_written, groups):
            break
        filled.append(column.forward_fill())
        groups = np.cumsum(is_written)
    return filled


def _open_groups(labels: pl.Series, is_written: Mask, outer: Ints) -> bool:
    """Whether each label opens a group of its own, of two rows on average, inside `outer` ones."""
    groups = labels.count()
    opens_outer = np.diff(outer, prepend=-1) != 0
    if groups < 2 or 2 * groups > len(labels) or not is_written[opens_outer].all():
        return False
    pairs = pl.DataFrame({"outer": outer[is_written], "label": labels.drop_nulls()})
    return pairs.n_unique() == groups


def blank_rows(body: pl.DataFrame) -> Ints:
    rows = np.arange(body.height)
    # Numbers are the quickest to check, and one column usually settles every row.
    for index in np.argsort(
        [type(dtype) is pl.String for dtype in body.dtypes], kind="stable"
    ).tolist():
        cells = body.to_series(index)
        cells = cells if len(rows) == body.height else cells[rows]
        is_text = cells.dtype == pl.String
        blank = cells.str.strip_chars().str.contains(RULER) if is_text else cells.is_null()
        if not len(rows := rows[blank.fill_null(True).to_numpy()]):
            break
    return rows


def _header_repeats(body: pl.DataFrame, header: Row) -> Ints:
    titles = pl.Series(header[: body.width], dtype=pl.String)
    numbers = titles.cast(pl.Float64, strict=False)
    worded = ((titles != "") & numbers.is_null()).arg_true().to_list()
    dtypes = body.dtypes
    if not worded or any(dtypes[index] != pl.String for index in worded):
        return _NO_ROWS
    rows = np.arange(body.height)
    for index in [*worded, *numbers.is_not_null().arg_true().to_list()]:
        title = titles[index] if numbers[index] is None else numbers[index]
        cells = body.to_series(index)[rows]
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars_start()
        same = cells.cast(type(title), strict=False) == title
        if not len(rows := rows[same.fill_null(False).to_numpy()]):
            break
    return rows


def _window(grid: pl.DataFrame) -> int:
    """How many rows to examine at either end."""
    return min(500, max(40, 20_000 // grid.width))


def _describe(rows: RowSummary, skipped: Ints) -> str:
    opening = " ".join(filter(None, rows.texts(int(skipped[0]))))
    return f"{count(len(skipped), 'line')} (from {quoted([opening])})"


def _second_table(rows: RowSummary, skipped: Ints, where: str) -> tuple[str, ...]:
    numbers = skipped[rows.data[skipped] & (rows.numbers[skipped] >= rows.usual)]
    if len(numbers) < 2:
        return ()
    return (
        f"There seems to be another table {where} the one that was read: "
        f"{_describe(rows, numbers)}. To analyse it, save it as a file of its own.",
    )
