"""Descriptions of labels that a test chooses, with every column of its table in use."""

import numpy as np
import polars as pl

from covey.analysis.profiles.columns import DescribedRows, Groups, as_column
from covey.analysis.profiles.description import Description


def described(table, labels, weights=None):
    """Numbers are standardised, and each category is a 0/1 column of the matrix."""
    columns = [
        as_column(each if each.dtype in (pl.String, pl.Enum) else each.cast(float), "used")
        for each in table
    ]
    parts, sources = [], []
    for place, column in enumerate(columns):
        values = column.read()
        if column.kind == "category":
            parts += [values == code for code in range(1, len(column.categories) + 1)]
        else:
            parts.append(np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)))
        sources += [place] * (len(parts) - len(sources))
    rows = DescribedRows(
        columns=columns,
        measurements=[column for column in columns if not column.categories],
        texts=None,
        matrix=np.column_stack(parts).astype(float),
        used_names=tuple(table.columns),
        sources=np.array(sources),
        feature_names=[],
        geo=False,
        table_order=table.columns,
    )
    return Description(rows, Groups(np.asarray(labels), int(max(labels)) + 1, weights))
