import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from covey import CoveyError, read_table
from covey.files.read import load_table
from covey.files.write import write_labelled

LISTS = [[0.5, -1.0, 2.0], None, [1e-3, 0.25, 3.0]]
ARRAYS = [None if row is None else np.float32(row) for row in LISTS]


@pytest.mark.parametrize(
    ("source", "inner"),
    [
        (pl.DataFrame({"v": LISTS}), pl.Float64),
        (pl.DataFrame({"v": LISTS}, {"v": pl.List(pl.Float32)}), pl.Float32),
        (pl.DataFrame({"v": LISTS}, {"v": pl.Array(pl.Float32, 3)}), pl.Float32),
        (pl.DataFrame({"v": [row or [] for row in LISTS]}), pl.Float64),
        (pd.DataFrame({"v": LISTS}), pl.Float64),
        (pd.DataFrame({"v": [ARRAYS[0], np.nan, ARRAYS[2]]}), pl.Float32),
        ({"v": LISTS}, pl.Float64),
        ({"v": [row and json.dumps(row) for row in LISTS]}, pl.Float64),
        ({"v": ["[ 0.5 -1.\n  2. ]", "NA", "[1.0e-03 2.5e-01 3.0e+00]"]}, pl.Float64),
    ],
)
def test_equally_long_lists_are_one_array_column(source, inner):
    table = load_table(source)
    expected = pl.Series(LISTS, dtype=pl.Array(inner, 3))
    assert table.frame.schema == {"v": expected.dtype} and not table.warnings
    assert table.frame["v"].to_list() == expected.to_list()


def test_whole_numbers_and_matrices():
    frame = load_table({"counts": [[1, 2], [3, 4]], "v": np.eye(2, dtype=np.float16)}).frame
    assert frame.dtypes == [pl.Array(pl.Float64, 2), pl.Array(pl.Float32, 2)]
    assert frame.rows() == [([1, 2], [1, 0]), ([3, 4], [0, 1])]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_vectors_in_a_text_file(load, small_blocks, separator):
    vectors = np.random.default_rng(0).normal(size=(100, 12)).round(5).tolist()
    frame = pl.DataFrame({"text": "a b", "v": list(map(json.dumps, vectors))})
    assert load(frame.write_csv(separator=separator)).frame["v"].to_list() == vectors


@pytest.mark.parametrize(
    "lists", [[[1, 2], [3, np.nan]], [[1, 2], [3, None]], ["[1,2]", "[3,nan]"]]
)
def test_a_vector_with_a_missing_number_is_missing(lists):
    table = load_table({"v": lists})
    assert table.frame["v"].to_list() == [[1, 2], None]
    assert "1 vector, first in row 2" in table.warnings[0]


def test_one_short_vector_is_named():
    table = load_table(pl.DataFrame({"v": [[1, 2, 3]] * 5 + [[4, 5]]}))
    assert table.frame["v"][5] == "[4, 5]"
    assert "hold 3 numbers but one holds 2" in table.warnings[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["[18, 24]", "[25, 34]"] * 2,
        ["[1]", "[2]"],
        ["[1, 2]", "[a, b]"],
        ["[1, 2, 3]", "[1 ... 3]"],
    ],
)
def test_other_text_in_brackets_stays_text(cells):
    assert load_table({"v": cells}).frame["v"].to_list() == cells


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_written_vectors_read_back(tmp_path, suffix):
    table = load_table(pl.DataFrame({"n": [1, 2, 3], "v": LISTS}))
    write_labelled(path := tmp_path / f"out{suffix}", table, pl.DataFrame({"cluster": [0, 1, 0]}))
    assert read_table(path).drop("cluster").equals(table.frame)
    assert suffix != ".csv" or '1,"[0.5, -1.0, 2.0]",0' in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("f2", pl.Float32),
        ("f4", pl.Float32),
        (">f4", pl.Float32),
        ("f8", pl.Float64),
        ("i1", pl.Int64),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, stored, read, order):
    values = (np.arange(60_000).reshape(-1, 3) % 101).astype(stored, order=order)
    np.save(tmp_path / "t.npy", values)
    frame = read_table(tmp_path / "t.npy")
    assert frame.schema == dict.fromkeys(["x1", "x2", "x3"], read)
    assert np.array_equal(frame.to_numpy(), values)


def test_a_pickle_in_an_npy_file_is_not_opened(tmp_path):
    np.save(tmp_path / "t.npy", np.array([[1, 2], None], object))
    with pytest.raises(CoveyError, match="pickled Python objects"):
        read_table(tmp_path / "t.npy")
