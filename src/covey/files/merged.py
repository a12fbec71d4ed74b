"""Fills in the labels that a sheet gives once for a group of rows, as a merged cell does."""

import numpy as np
import polars as pl

from covey.core.arrays import Ints, Mask
from covey.files.words import SERIAL, YEAR, is_id_name

_MOST_LEVELS = 4


def filled_labels(cells: pl.DataFrame, frame: pl.DataFrame) -> list[pl.Series]:
    """The leading columns of `frame` that are such labels, with a value on every row.

    `cells` tell a blank from an NA, which is a gap like any other. Groups nest from left to right,
    so beside a date or a name on every row, a holiday or an allergy is never filled in.
    """
    filled = []
    groups = np.zeros(frame.height, np.int64)
    leading = frame.get_columns()[: min(_MOST_LEVELS, frame.width - 1)]
    if not any(column.has_nulls() for column in leading):
        return []
    for column in leading:
        if column.dtype.is_integer() and SERIAL.end(column.name) and not is_id_name(column.name):
            continue  # a row number
        if column.dtype != pl.String and not YEAR.make_up(column.name):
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
    count = labels.count()
    opens_outer = np.diff(outer, prepend=-1) != 0
    if count < 2 or 2 * count > len(labels) or not is_written[opens_outer].all():
        return False
    pairs = pl.DataFrame({"outer": outer[is_written], "label": labels.drop_nulls()})
    return pairs.n_unique() == count
