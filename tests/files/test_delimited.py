"""A large file is read a block at a time, and must come out as a small one would."""

import csv
import gzip
import io
import pickle

import polars as pl
import pytest


def rows(count=400):
    return [[f"r{i}", str(i * 7 % 101), f"{i * 13 % 97}.25", "x"] for i in range(count)]


def as_text(body, separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([[*"abcd"], *body])
    return text.getvalue()


def with_cell(row, column, cell):
    body = rows()
    body[row][column] = cell
    return as_text(body)


GERMAN = str.maketrans(",.", ";,")
FILES = {
    "clean": as_text(rows()),
    "late decimal": with_cell(300, 1, "2.5"),
    "late gap": with_cell(300, 2, "NA"),
    "late nan": with_cell(300, 2, "nan"),
    "late word": with_cell(300, 2, "oops"),
    "late thousands": with_cell(300, 1, "1,395"),
    "late accents": with_cell(300, 0, "Größe é"),
    "last cell": with_cell(399, 1, "-"),
    "line breaks in cells": as_text([[f"{a}\nmore\nlines", *rest] for a, *rest in rows()]),
    "inch mark": as_text(rows()).replace("r200,", 'r200",'),
    "blank rows": as_text(rows()).replace("r200,", "\n,,,\n  \nr200,"),
    "short rows": as_text(rows()).replace(",x\nr2", "\nr2"),
    "repeated header": as_text(rows()).replace("r200,", "a,b,c,d\nr200,"),
    "repeated years": as_text(rows())
    .replace("r200,", "a,b,c,d\nr200,")
    .replace("b,c", "2019,2020"),
    "three decimals": as_text(rows()).replace(".25", ".125"),
    "late thousands point": as_text(rows(), ";").replace(".", ",").replace("r300;", "r300;1.0"),
    "title and footnotes": "Title\n\n" + as_text(rows()) + "\nSource: us, 2024, and, some, more\n",
    "windows": as_text(rows(), end="\r\n"),
    "old mac": as_text(rows(), end="\r"),
    "decimal commas": as_text(rows(), ";").replace(".", ","),
    "late thousands among decimal commas": with_cell(300, 2, "1,234")
    .translate(GERMAN)
    .replace('"1;234"', "1.234"),
    "late word among decimal commas": with_cell(300, 2, "oops").translate(GERMAN),
    "aligned": as_text(rows(), " ").replace(" ", "   "),
    "spaces after commas": as_text(rows()).replace(",", ", "),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_blocks_change_nothing(load, request, text):
    whole = load(text, name="whole.csv")
    request.getfixturevalue("small_blocks")
    table = load(text)
    assert table.frame.height == 400
    assert table.frame.equals(whole.frame) and table.frame.schema == whole.frame.schema
    assert (table.notes, table.warnings) == (whole.notes, whole.warnings)
    blocks = list(table.cells())
    assert len(blocks) > 1 or "\n" not in text
    written = pl.all().fill_null("").str.strip_chars()
    assert pl.concat(blocks).select(written).equals(next(whole.cells()).select(written))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "utf-8-sig"])
def test_encodings_and_gzip_across_blocks(load, small_blocks, encoding):
    table = load(gzip.compress(FILES["late accents"].encode(encoding)))
    assert table.frame.row(300) == ("Größe é", 80, 20.25, "x")
    assert table.frame.height == 400


def test_a_late_leading_zero_is_written_back(load, small_blocks):
    assert pl.concat(load(with_cell(200, 1, "007")).cells())["b"][200] == "007"


def test_a_table_can_be_sent_to_another_process(load, small_blocks):
    for table in (load(FILES["clean"]), load("a,b\n1,2", name="small.csv")):
        assert pl.concat(pickle.loads(pickle.dumps(table)).cells()).shape == table.frame.shape


def test_a_file_that_has_changed_is_not_read_again(load, small_blocks):
    table = load(FILES["clean"])
    table.path.write_text("a,b\n1,2\n")
    assert pl.concat(table.cells()).equals(table.frame)
