"""Columns whose cells are vectors, such as embeddings: lists of numbers that are equally long."""

import numpy as np
import polars as pl

from covey.core.words import count

_VECTOR_TEXT = r"^\s*\[[-+.,eE0-9\s]*[0-9](?:[-+.,eE0-9\s]|nan|NaN|null|inf|Infinity)*\]\s*$"
_PROBED_CELLS = 20
_MAX_BANDS = 20
_PARSED_BYTES = 2**24


def is_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Array) and dtype.inner.is_float()


def holds_number_lists(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Array | pl.List) and dtype.inner.is_numeric()


def parse_lists(cells: pl.Series) -> pl.Series | None:
    """Text such as [0.1, 0.2] or NumPy's [0.1 0.2] as lists, if the column holds nothing else."""
    written = cells.drop_nulls()
    if written.is_empty() or not written.head(_PROBED_CELLS).str.contains(_VECTOR_TEXT).any():
        return None
    if not written.str.contains(r"^\s*\[[^\[\]]*\]\s*$").all():
        return None
    # In slices, because the pieces of text take more memory than the numbers do.
    rows = max(1, _PARSED_BYTES // len(written[0]))
    slices = []
    for start in range(0, len(cells), rows):
        pieces = cells.slice(start, rows).str.extract_all(r"[^\s,\[\]]+")
        numbers = pieces.cast(pl.List(pl.Float64), strict=False)
        unread = pieces.list.explode().filter(numbers.list.explode().is_null())
        if (unread != "null").any():  # words, or the "..." of an array that was printed in part
            return None
        slices.append(numbers)
    lists = pl.concat(slices)
    # A few pairs that come again and again are classes, such as the age band [18, 24].
    is_pairs = lists.list.len().max() == 2
    return None if is_pairs and written.n_unique() <= min(_MAX_BANDS, len(written) / 2) else lists


def as_vectors(lists: pl.Series) -> tuple[pl.Series | None, list[str]]:
    """The lists as an array column, or None if their lengths differ; and warnings."""
    inner = pl.Float32 if lists.dtype.inner == pl.Float32 else pl.Float64  # type: ignore[attr-defined]
    if isinstance(lists.dtype, pl.Array):
        size = lists.dtype.size
    else:
        lengths = lists.list.len()
        if (lengths == 0).any():  # an empty list is a missing vector
            lists = _with_nulls(lists, lengths == 0)
        lengths = lengths.filter(lengths > 0)
        size = max(lengths.mode(), default=0)
        if len(others := lengths.filter(lengths != size)):
            warning = (
                f"{lists.name!r} was read as text, because most of its lists hold {size:,} numbers "
                f"but one holds {others[0]:,}. Vectors must be equally long."
            )
            return None, [warning] if 4 * len(others) < len(lengths) else []
    if size < 2:
        return None, []
    vectors = lists.cast(pl.Array(inner, size))
    present = vectors.is_not_null().to_numpy()
    damaged = present & ~np.isfinite(vectors.to_numpy()).all(axis=1)
    if not damaged.any():
        return vectors, []
    warning = (
        f"In {lists.name!r}, a missing or infinite number was found in "
        f"{count(int(damaged.sum()), 'vector')}, first in row {damaged.argmax() + 1:,}. Such "
        "vectors count as missing."
    )
    return _with_nulls(vectors, pl.Series(damaged)), [warning]


def as_json(lists: pl.Series) -> pl.Series:
    """Each list or vector as text such as [0.1, 0.2], from which it can be read back exactly."""
    if isinstance(lists.dtype, pl.Array):
        lists = lists.arr.to_list()
    numbers = lists.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
    return ("[" + numbers.list.join(", ") + "]").alias(lists.name)


def _with_nulls(column: pl.Series, is_null: pl.Series) -> pl.Series:
    return pl.select(pl.when(~is_null).then(column).alias(column.name)).to_series()
