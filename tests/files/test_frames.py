import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_frames(build):
    data = {"name": ["a", None, "c"], "x": [1.5, np.nan, 3], "sold": ["1,200", "3", "n/a"]}
    table = load_table(build(data))
    assert table.frame.rows() == [("a", 1.5, 1200), (None, None, 3), ("c", 3, None)]
    assert next(table.cells())["sold"].to_list() == data["sold"]


def test_arrow_table():
    arrow = pytest.importorskip("pyarrow")
    assert load_table(arrow.table({"a": [1, 2]})).frame.rows() == [(1,), (2,)]


def test_every_pandas_type():
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None], "Int64"),
            "mixed": [2.5, "-"],
            "kind": pd.Categorical(["a", None]),
            "flag": [True, False],
            "when": pd.to_datetime(["2024-01-02", None]).tz_localize("Asia/Seoul"),
            "took": pd.to_timedelta([90, None], unit="s"),
            "half": np.float16([0.5, np.inf]),
            "list": [[1], [2, 3]],
        }
    )
    first, second = load_table(frame).frame.rows()
    assert first == (1, 2.5, "a", True, datetime.datetime(2024, 1, 2), 90, 0.5, "[1]")
    assert second == (None, None, None, False, None, None, None, "[2, 3]")


def test_every_polars_type():
    frame = pl.DataFrame(
        {
            "money": [decimal.Decimal("1.50")],
            "small": pl.Series([3], dtype=pl.UInt8),
            "huge": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "nested": [{"a": 1}],
            "nothing": [None],
        }
    )
    assert load_table(frame).frame.row(0) == (1.5, 3, str(2**64 - 1), "a", "{'a': 1}", None)


def test_a_meaningful_index_names_the_rows():
    frame = pd.DataFrame([[1.5, 2], [4, 3.5], [0, 9]], index=[*"abc"], columns=["x", "x"])
    prepared = prepare_table(load_table(frame))
    assert prepared.table.frame[prepared.label_column].to_list() == [*"abc"]
    assert prepared.columns_used == ["x", "x_2"]
    assert load_table(frame.reset_index(drop=True).iloc[::2]).frame.width == 2
    assert load_table(frame.set_axis([0.0, 2.5, 7.0])).frame.columns == ["x", "x_2"]


def test_arrays_are_copied_and_named_by_position():
    array = np.asfortranarray([[1.0, 2.0], [3.0, np.nan]])
    table = load_table(array)
    array[:] = 0
    assert table.frame.to_dict(as_series=False) == {"x1": [1, 3], "x2": [2, None]}
    assert load_table(np.ma.masked_equal([1, 2], 2)).frame.rows() == [(1,), (None,)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not None"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), "no rows"),
        (np.zeros((2, 2), complex), "complex"),
        ([[1, 2], [3]], "cannot be made into a table"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "equally long"),
        (scipy.sparse.eye(2), "toarray"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(CoveyError, match=message):
        load_table(source)
