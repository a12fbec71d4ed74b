"""Fills in the labels that a sheet gives once for a group of rows, as a merged cell does."""

import numpy as np
import polars as pl

from covey.arrays import Mask
from covey.tables.words import YEAR

_MOST_LEVELS = 4


def filled_labels(cells: pl.DataFrame, frame: pl.DataFrame) -> list[pl.Series]:
    """The leading columns of `frame` that are such labels, with a value on every row.

    `cells` tell a blank from an NA, which is a gap like any other.
    """
    filled = []
    groups = np.zeros(frame.height, np.int64)
    for column in frame.get_columns()[: min(_MOST_LEVELS, frame.width - 1)]:
        is_label = column.dtype == pl.String or YEAR.make_up(column.name)
        if not column.has_nulls() and (is_label or column.dtype.is_integer()):
            continue  # a label that is written out, or a row number
        if not is_label:
            break
        is_written = column.is_not_null().to_numpy()
        blanks = cells[column.name].filter(~is_written).cast(pl.String).str.strip_chars()
        if (blanks != "").any() or not _open_groups(column, is_written, groups):
            break
        filled.append(column.forward_fill())
        groups = np.cumsum(is_written)
    return filled


def _open_groups(labels: pl.Series, is_written: Mask, outer: np.ndarray) -> bool:
    """Whether each label opens a group of its own, of two rows on average, inside `outer` ones."""
    count = labels.count()
    opens_outer = np.diff(outer, prepend=-1) != 0
    if count < 2 or 2 * count > len(labels) or not is_written[opens_outer].all():
        return False
    pairs = pl.DataFrame({"outer": outer[is_written], "label": labels.drop_nulls()})
    return pairs.n_unique() == count
