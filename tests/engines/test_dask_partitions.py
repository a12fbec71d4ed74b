"""Reading and measuring partitions. Dask's own threads run these, so that sizes can be patched."""

import datetime
import gzip

import numpy as np
import polars as pl
import pytest

import covey
from covey.core.errors import CoveyError

dask = pytest.importorskip("dask", reason="the dask extra is not installed")

from covey.files.partitions import pieces  # noqa: E402
from covey.files.partitions.opening import open_partitions  # noqa: E402
from covey.prepare import quantiles  # noqa: E402


def read_whole(source, **reading):
    partitions = open_partitions(source, **reading)
    return partitions, partitions.take(np.arange(partitions.height))


def test_one_parquet_file_is_cut_into_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CELLS", 700)
    table = pl.DataFrame({"a": range(1000), "list": [[1, 2]] * 1000})
    table.write_parquet(tmp_path / "[big].parquet", row_group_size=128)
    partitions, cells = read_whole(tmp_path / "[big].parquet")
    assert partitions.lengths == [333, 333, 334]
    assert cells.equals(table)


@pytest.mark.parametrize(
    ("encoding", "count"), [("utf-8-sig", 4), ("cp949", 4), ("utf-16", 1), ("gzip", 1)]
)
def test_a_text_file_is_cut_between_records(tmp_path, monkeypatch, encoding, count):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 120_000)
    lines = [f'{n:06};"서울 강남구\n{n}; 역삼동";{n},5' for n in range(15_000)]
    text = "\r\n".join(["Sales by shop", "", "code;address;sales", *lines, "", "Source: a survey"])
    content = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    (path := tmp_path / "shops.csv").write_bytes(content)
    partitions, cells = read_whole(path)
    assert min(len(partitions.lengths), 4) == count
    assert partitions.common.table(cells).frame.equals(covey.read_table(path))
    assert (len(cells), cells.row(7)) == (15_000, ("000007", "서울 강남구\n7; 역삼동", "7,5"))


def test_text_files_get_the_types_that_hold_them_all(tmp_path):
    files = ["a,b,c,\n1,5,,\n2,6,,\n", "", "a,b,c\n", "b,a,c\n007,2.5,3\n008,1.125,4\n"]
    for number, text in enumerate(files):
        (tmp_path / f"{number}.csv").write_text(text)
    expected = {"a": [1, 2, 2.5, 1.125], "b": ["5", "6", "007", "008"], "c": [None, None, 3, 4]}
    assert read_whole(tmp_path)[1].to_dict(as_series=False) == expected


def test_a_folder_gives_its_keys_and_nothing_else(tmp_path):
    for number, folder in enumerate(["city=New%20York", "city=Oslo", "earlier-clusters"]):
        (tmp_path / folder).mkdir()
        pl.DataFrame({"a": [number]}).write_parquet(tmp_path / folder / "0.parquet")
    (tmp_path / "city=Oslo" / "_SUCCESS").write_text("ok")
    for source in (tmp_path, tmp_path / "city=*" / "*"):
        assert read_whole(source)[1].rows() == [(0, "New York"), (1, "Oslo")]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"a": [1], "c": [2]}, "beside 0.parquet, 1.parquet lacks 'b' and adds 'c'"),
        ({"a": [1], "b": [datetime.date(2020, 1, 1)]}, "'b' holds Date in 1.parquet, but Int64"),
        ({"a": [1], "b": [{"x": 1}]}, "'b' holds Struct"),
    ],
)
def test_partitions_whose_columns_differ_are_refused(tmp_path, second, message):
    pl.DataFrame({"a": [1], "b": [2]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame(second).write_parquet(tmp_path / "1.parquet")
    with pytest.raises(CoveyError, match=message):
        open_partitions(tmp_path)


def test_bad_sources_get_a_clear_error(tmp_path):
    with pytest.raises(CoveyError, match="no Parquet or CSV file at"):
        open_partitions(tmp_path / "*.parquet")
    pl.DataFrame({"a": []}).write_parquet(tmp_path / "0.parquet")
    with pytest.raises(CoveyError, match="no rows of data"):
        open_partitions(tmp_path)
    (tmp_path / "1.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(CoveyError, match=r"1\.parquet' is damaged"):
        open_partitions(tmp_path)


@pytest.mark.parametrize("sampled", [0, 3, 500])
def test_quantiles_are_exact_whatever_the_sample(monkeypatch, sampled):
    monkeypatch.setattr(quantiles, "_EDGES", 8)
    monkeypatch.setattr(quantiles, "_MAX_FETCHED", 10)
    rng, levels = np.random.default_rng(sampled), [0, 0.25, 0.5, 0.75, 1]
    columns = np.stack([rng.lognormal(0, 5, 1000), rng.integers(4, size=1000), -np.arange(1000)])
    parts = [
        list(np.sort(part)) for part in np.split(columns, [0, 1, *range(50, 1000, 50)], axis=1)
    ]

    def run(task, argument):
        return [dask.delayed(task)(part, argument) for part in parts]

    found = quantiles.exact_quantiles(run, list(columns[:, :sampled]), [1000] * 3, levels)
    np.testing.assert_allclose(found, np.quantile(columns, levels, axis=1).T, rtol=1e-14)
