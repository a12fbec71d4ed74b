"""A large file is read a block at a time, and must come out as a small one would."""

import csv
import gzip
import io
import pickle
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey.files.dialect import Dialect
from covey.files.text import last_record_end
from covey.files.write import write_labelled
from tests.naive.delimited import split_records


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
    "late missing value": with_cell(300, 2, "NA"),
    "row of NAs": as_text(
        [row if n != 300 else ["", "NA", "NA", ""] for n, row in enumerate(rows())]
    ),
    "long run of dashes": as_text(
        [[a, b if n < 99 else "-", *c] for n, (a, b, *c) in enumerate(rows())]
    ),
    "late marks in an empty column": as_text(
        [[a, "x" * (n > 300), *c] for n, (a, _, *c) in enumerate(rows())]
    ),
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
    "footnote as wide as a row": as_text(rows()) + "Source: us,,,\n",
    "title as wide as a row": "Title,,,\n" + as_text(rows()),
    "blank first and last rows": as_text(rows()).replace("r1,", ",,,\nr1,") + ",,,\n",
    "windows": as_text(rows(), end="\r\n"),
    "old mac": as_text(rows(), end="\r"),
    "decimal commas": as_text(rows(), ";").replace(".", ","),
    "late thousands among decimal commas": with_cell(300, 2, "1,234")
    .translate(GERMAN)
    .replace('"1;234"', "1.234"),
    "late word among decimal commas": with_cell(300, 2, "oops").translate(GERMAN),
    "spaces before quotes": as_text(rows()).replace(",x", ', "x, y"').replace(",", ", "),
    "late leading zero": with_cell(300, 1, "007"),
    "late codes": as_text(
        [[a, b if i < 99 else f"{b}.50x", *c] for i, (a, b, *c) in enumerate(rows())]
    ),
    "unclosed quote": as_text(rows()).replace("r3,", '"r3,'),
    "unclosed quote among line breaks": as_text(
        [[f"{a}\nmore", *rest] for a, *rest in rows()]
    ).replace('"r200\nmore"', '"r200'),
    "inch marks among line breaks": as_text([[f"{a}\nmore", *rest] for a, *rest in rows()]).replace(
        "1.25,x", '1.25,5" x'
    ),
    "long cell at the top": with_cell(1, 0, "word, 1\n" * 17_500),
    "long cell further down": with_cell(300, 0, "x" * 140_000),
    "late leading zero at the start": as_text([[b, a, *c] for a, b, *c in rows()]).replace(
        "\n80,r300", "\n080,r300"
    ),
    "late formula": with_cell(300, 0, "=1+1"),
    "late tab": with_cell(300, 0, "\tx"),
    "commas in cells": as_text([[f"{a}, b", *rest] for a, *rest in rows()]),
    "single spaces": as_text(rows(), " "),
    "padded with spaces": as_text(rows(), " ").replace("\n", " \n  "),
    "repeated tabs": as_text(rows(), "\t").replace("1.25\t", "1.25\t\t"),
    "aligned": as_text(rows(), " ").replace(" ", "   "),
    "spaces after commas": as_text(rows()).replace(",", ", "),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_blocks_change_nothing(load, request, tmp_path, text):
    whole = load(text, name="whole.csv")
    request.getfixturevalue("small_blocks")
    table = load(text)
    assert table.frame.height == 400
    assert table.frame.equals(whole.frame) and table.frame.schema == whole.frame.schema
    assert (table.notes, table.warnings) == (whole.notes, whole.warnings)
    blocks = list(table.cells())
    assert len(blocks) > 1 or text in (FILES["old mac"], FILES["unclosed quote"])
    assert pl.concat(blocks).equals(pl.concat(whole.cells()))
    added = pl.DataFrame({"cluster": range(400), "name": ['a, "b"', "c\nd", None, "=e"] * 100})
    added = added.with_columns(reason=pl.lit(None, pl.String))
    for name, source in {"parts.out": table, "whole.out": whole}.items():
        write_labelled(tmp_path / name, source, added)
    assert (tmp_path / "parts.out").read_bytes() == (tmp_path / "whole.out").read_bytes()


def test_a_quote_after_a_space_is_a_quote_on_every_line(load):
    frame = load("id, side, size\n" + '1, "north", 0.5\n' * 20_000).frame
    assert frame.unique().rows() == [(1, "north", 0.5)] and frame.height == 20_000


def test_a_long_cell_is_kept_whole(load):
    assert load(FILES["long cell at the top"]).frame["a"][1] == ("word, 1\n" * 17_500).strip()


CELLS = st.sampled_from(
    [
        "a",
        "",
        " ",
        " b",
        "c ",
        '"d"',
        ' "e" ',
        '""',
        '"f,\ng"',
        '"h""i"',
        '5"',
        '"j',
        '"k" l',
        '" m"',
    ]
)
TEXTS = st.builds(
    lambda lines, end: "".join(",".join(line) + end for line in lines),
    st.lists(st.lists(CELLS, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)


@settings(max_examples=150)
@given(TEXTS)
def test_both_parsers_follow_the_rules(text):
    expected = [(*row, *[None] * 12)[:12] for row in split_records(text)]
    dialect = Dialect(",")
    assert dialect.split(text.encode()).grid(12).rows() == expected
    block = dialect.standardised(text.encode())
    if dialect.is_standard(block):
        frame = pl.read_csv(b"," * 11 + b"\n" + block, has_header=False, infer_schema=False)
        assert frame.rows()[1:] == expected


@settings(max_examples=150)
@given(TEXTS, st.integers(0, 40))
def test_a_block_ends_between_records(text, size):
    end = last_record_end(text.encode()[:size].removesuffix(b"\r"))
    assert split_records(text[:end]) + split_records(text[end:]) == split_records(text)


def test_a_wide_table_with_missing_values_and_codes(load):
    header = [f"g{place}" for place in range(600)]
    body = [[f"{(row * 7 + place) % 9 + 1}.125" for place in range(600)] for row in range(90)]
    body[80][5], body[85][599] = "NA", "oops"
    for row, line in enumerate(body):
        line[0] = f"{90 - row + 60:03}"
    table = load("\n".join(map(",".join, [header, *body])))
    assert table.frame["g0"].to_list() == [line[0] for line in body]
    numbers = [[float(c) if c[0].isdigit() else None for c in line[1:]] for line in body]
    assert table.frame.drop("g0").rows() == list(map(tuple, numbers))
    assert "'oops' in row 86" in table.warnings[0]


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


def test_a_thread_that_outlives_the_main_one_can_read(tmp_path):
    (tmp_path / "t.csv").write_text(as_text(rows(20_000)))
    script = (
        "import threading; from covey import read_table\n"
        "def read(): threading.main_thread().join(); print(len(read_table('t.csv')))\n"
        "threading.Thread(target=read).start()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"20000", done.stderr


def test_a_file_that_has_changed_is_not_read_again(load, small_blocks):
    table = load(FILES["clean"])
    table.path.write_text("a,b\n1,2\n")
    assert pl.concat(table.cells()).equals(table.frame)
