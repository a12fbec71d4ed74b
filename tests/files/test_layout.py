import pytest

from covey.prepare import prepare_table


def labels_of(load, *columns, first="region"):
    names = [first, "city"][: len(columns)]
    rows = zip(*(column.split(",") for column in columns), strict=True)
    lines = [",".join([*cells, f"{place}.5"]) for place, cells in enumerate(rows)]
    table = load("\n".join([",".join([*names, "sales"]), *lines]))
    return [",".join(str(cell or "") for cell in table.frame[name]) for name in names], table


def test_a_label_covers_the_blanks_below_it(load):
    labels, table = labels_of(load, "N,,,,S,,,", "a,,b,,a,,,c")
    assert labels == ["N,N,N,N,S,S,S,S", "a,a,b,b,a,a,a,c"]
    assert "'region'" in table.notes[-1] and "'city'" in table.notes[-1]
    assert next(table.cells())["region"][1] is None


def test_so_does_a_year(load):
    assert labels_of(load, "2020,,2021,", first="Year")[0] == ["2020,2020,2021,2021"]


@pytest.mark.parametrize(
    "column",
    [",N,,S,,", "N,,S,,N,", "N,S,,E,W,X", "N,NA,S,NA", "N,,,", "5,,7,"],
    ids=["opens blank", "repeats", "mostly filled", "NA", "one", "numbers"],
)
def test_other_missing_values_stay_missing(load, column):
    assert labels_of(load, column)[0] == [column.replace("NA", "")]


@pytest.mark.parametrize(
    ("first", "cells"),
    [("date", "1 Jan,2 Jan,3 Jan,4 Jan"), ("name", "Al,Bo,Cy,Di"), ("id", "1,2,3,4")],
)
def test_a_remark_on_one_row_stays_on_that_row(load, first, cells):
    assert labels_of(load, cells, "fair,,strike,", first=first)[0][1] == "fair,,strike,"


@pytest.mark.parametrize(("first", "cells"), [("No.", "1,2,3,4"), ("region", "N,N,S,S")])
def test_labels_may_follow_a_row_number_or_wider_groups(load, first, cells):
    assert labels_of(load, cells, "a,,b,", first=first)[0][1] == "a,a,b,b"


def test_notes_after_the_numbers_are_no_labels(load):
    frame = load("sales,note,cost\n1.5,new,4\n2.5,,3\n3.5,closed,8\n4.5,,1\n").frame
    assert frame["note"].null_count() == 2


def test_the_rows_under_a_merged_total_are_all_totals(load):
    lines = ["N,men,1,5", ",women,2,4", "S,men,3,9", ",women,5,1", "E,men,2,2", ",women,4,3"]
    table = load("\n".join(["region,sex,a,b", *lines, "Total,men,6,16", ",women,11,8"]))
    assert prepare_table(table).set_aside["total row"].tolist() == [6, 7]


@pytest.mark.parametrize(("header", "row"), [("x", "{}"), ("name,X", "ab,{}"), ("x,kind", "{},ab")])
def test_the_only_numeric_column_may_be_named_x(load, header, row):
    table = load("\n".join([header, *map(row.format, ["NA", 1.5, 2.5, 4, "NA", 7])]))
    assert table.frame.columns == header.split(",")
    assert table.frame[table.find("x")].to_list() == [None, 1.5, 2.5, 4, None, 7]
