import datetime

import polars as pl
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow

from covey.files.read import load_table
from covey.prepare import prepare_table


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("Time", ["1:23:45", "02:00:05", "NA"], [5025, 7205, None], "seconds"),
        ("Time", ["59:30", "1:02:00"], [3570, 3720], "seconds"),
        ("Time", ["126:00:00", "12:00:00"], [453_600, 43_200], "seconds"),
        ("Time", ["1:02.5", "1:10,25", "58.5"], [62.5, 70.25, 58.5], "seconds"),
        ("Time", ["3:45", "4:01"], [225, 241], "minutes or seconds"),
        ("Call duration", ["13:45", "9:01"], [825, 541], "minutes or seconds"),
        ("Time", ["0 days 01:00:05", "2 days, 0:00:00.5"], [3605, 172_800.5], "seconds"),
        ("Film", ["1h 30m", "2h", "45 min", "1 hr 5 mins"], [90, 120, 45, 65], "minutes"),
        ("Wait", ["1h 30m", "0", "2h 5m"], [90, 0, 125], "minutes"),
        ("5K", ["27:45", "31:05"], [1665, 1865], "minutes or seconds"),
        ("Height", ["5'11", "6' 2\"", "6'", "5 ft 3 in"], [71, 74, 72, 63], "inches"),
        ("Stars", ["4.1/5", "3 /5", "-"], [4.1, 3, None], "points of 5"),
        ("Latitude", ["57.05N", "3.5° S", "40°30'36\"N"], [57.05, -3.5, 40.51], "degrees"),
        ("lon", ["10°15′W", "-2°30'", "7 E"], [-10.25, -2.5, 7], "degrees"),
        ("Depth", ["5m", "12m"], [5, 12], "m"),
        ("Depth", ["5 ft", "3 ft", "12 ft"], [5, 3, 12], "ft"),
        ("Bulb", ["60W", "40W"], [60, 40], "W"),
    ],
)
def test_parts_are_added_up(name, cells, values, unit):
    table = load_table({name: cells})
    assert table.frame[name].to_list() == pytest.approx(values)
    assert table.notes == (f"{name!r} is in {unit!r}.",) and not table.warnings


@pytest.mark.parametrize("cells", [["08:15", "17:40"], ["0:00:01", "23:59:59"], ["2:1", "0:3"]])
def test_times_of_day_and_scores_are_text(cells):
    assert load_table({"Time": cells}).frame["Time"].to_list() == cells


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Race start", ["9:30", "14:00"]),
        ("Start", ["06:30", "07:05"]),
        ("Score", ["28:24", "31:19"]),
        ("Titre", ["1:10", "1:20", "1:40"]),
        ("Acuity", ["20/20"] * 9 + ["20/40"]),
        ("Long jump", ["21' 6\"", "19' 11\""]),
    ],
)
def test_what_only_looks_like_a_number_in_parts_is_text(name, cells):
    assert load_table({name: cells}).frame[name].to_list() == cells


def test_a_runner_who_did_not_finish_is_named():
    table = load_table({"Time": ["3:10:00", "DNF", "4:00:00", "2:59:59"]})
    assert table.frame["Time"].null_count() == 1 and "'DNF' in row 2" in table.warnings[0]


def test_new_rows_are_read_as_the_fitted_ones_though_they_could_be_times_of_day():
    fitted = prepare_table(load_table({"Time": ["9:00:00", "30:00:00", "12:30:00"]}), scale="none")
    assert fitted.preparation.replay(load_table({"Time": ["10:00:00"]})).values == [[36_000]]


def test_a_time_of_day_can_be_named_in_columns():
    table = load_table({"Time": [f"{hour}:30" for hour in range(24)]})
    assert prepare_table(table, columns=["Time"], scale="none").values[:2, 0].tolist() == [30, 90]


def test_times_in_xlsx(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["worked", "start", "day", "pay"])
        formats = [book.add_format({"num_format": f}) for f in ("[h]:mm:ss", "hh:mm", "d/m/yyyy")]
        for row, cells in enumerate([(26 / 24, 0.5, 45000), (1.5 / 86400, 0, 45001)], 1):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell, formats[column])
            sheet.write(row, 3, row)
    table = load_table(tmp_path / "t.xlsx")
    assert table.frame.rows() == [
        (93_600, "12:00:00", "2023-03-15", 1),
        (1.5, "0:00:00", "2023-03-16", 2),
    ]
    assert pl.concat(table.cells())["worked"].to_list() == ["26:00:00", "0:00:01.500"]


def test_times_in_ods(tmp_path):
    book, sheet = OpenDocumentSpreadsheet(), Table(name="laps")
    for lap, time in enumerate(["PT01H23M45S", "PT00H03M00S"]):
        sheet.addElement(row := TableRow())
        row.addElement(TableCell(valuetype="float", value=lap + 0.5))
        row.addElement(TableCell(valuetype="time", timevalue=time))
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "t.ods")
    assert load_table(tmp_path / "t.ods").frame.rows() == [(0.5, 5025), (1.5, 180)]


def test_a_frames_times_are_read_as_a_files_are():
    frame = pl.DataFrame({"Time": [datetime.time(1, 23, 45), datetime.time(2)]})
    assert load_table(frame).frame["Time"].to_list() == [5025, 7200]
