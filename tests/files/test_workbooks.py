import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableColumn, TableRow

from covey import CoveyError
from covey.files.read import load_table

ROWS = [("007", 1.234, 1e-12), ("012", 2.345, 2.5e-12), ("150", 3.456, 1 / 3)]


@pytest.fixture
def workbook(tmp_path):
    """Saves sheets, each a mapping from a cell to the row that starts there."""

    def save(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for place, row in rows.items():
                    sheet.write_row(place, row)
        return path

    return save


def table_at(column, top):
    return {f"{column}{top + i}": row for i, row in enumerate([("code", "a", "b"), *ROWS])}


def test_a_table_among_titles_keeps_every_digit(workbook):
    path = workbook(Data={"A1": ["Survey"], **table_at("C", 4), "A10": ["Source: us"]})
    frame = load_table(path).frame
    assert frame.columns == ["code", "a", "b"]
    assert frame.rows() == ROWS


def test_typed_numbers_do_not_change_the_reading_of_stored_ones(workbook):
    day = datetime.date(2024, 1, 2)
    rows = {"A1": [*"abc"], "A2": [1.234, "1,5", day], "A3": [2.345, "2,25", day], "A4": ["-", 3]}
    frame = load_table(workbook(Data=rows)).frame
    assert frame.rows()[1:] == [(2.345, 2.25, "2024-01-02"), (None, 3, None)]


@pytest.mark.parametrize(("cells", "values"), [("1.200 3", [1200, 3]), ("1.234 987", [1234, 987])])
def test_typed_thousands_follow_the_other_typed_numbers(workbook, cells, values):
    first, second = cells.split()
    rows = {"A1": [*"ab"], "A2": [first, "1,5"], "A3": [second, "2,25"]}
    assert load_table(workbook(Data=rows)).frame["a"].to_list() == values


def test_a_cover_sheet_is_passed_over_unless_named(workbook):
    path = workbook(About={"A1": ["Version", "Year"], "A2": ["Draft", 2024]}, Data=table_at("A", 1))
    table = load_table(path)
    assert table.frame.rows() == ROWS
    assert table.notes[0] == "Read the sheet 'Data'. --sheet can name 'About'."
    assert load_table(path, sheet="about").frame.rows() == [("Draft", 2024)]
    with pytest.raises(CoveyError, match=r"no sheet 'Dta'.*'About', 'Data'"):
        load_table(path, sheet="Dta")


def test_an_empty_sheet(workbook):
    with pytest.raises(CoveyError, match="is empty"):
        load_table(workbook(Data={}))


def test_ods_under_any_extension(tmp_path):
    pd.DataFrame(ROWS, columns=["code", "a", "b"]).to_excel(tmp_path / "t.ods", index=False)
    assert load_table((tmp_path / "t.ods").rename(tmp_path / "t.xls")).frame.rows() == ROWS


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(workbook):
    with pytest.raises(CoveyError, match="1,048,576 rows by 16,384 columns"):
        load_table(workbook(Data={**table_at("A", 1), "XFD1048576": [1]}))


def test_a_far_cell_matters_only_on_the_sheet_that_is_read(workbook):
    path = workbook(
        Notes={"A1": ["x"], "XFD1048576": [1]},
        Data=table_at("A", 1) | {"A5": ["1", 1, 1], "A6": ["2", 2, 2]},
    )
    assert load_table(path, sheet="Data").frame.rows()[:3] == ROWS
    assert load_table(path).frame.rows()[:3] == ROWS
    with pytest.raises(CoveyError, match=r"The sheet 'Notes' of book\.xlsx spans"):
        load_table(path, sheet="Notes")


@pytest.mark.parametrize("is_1904", [False, True])
def test_durations_and_dates_in_either_epoch(tmp_path, is_1904):
    hours = datetime.timedelta(hours=1)
    columns = {
        ("shift", "[h]:mm"): [26 * hours, 30.5 * hours],
        ("total", "[h]:mm:ss"): [2000 * hours, 900_000 * hours],
        ("lap", "mm:ss"): [hours / 60, hours / 40],
        ("overtime", "[h]:mm"): [-1.5 * hours, 12 * hours],
        ("born", "yyyy-mm-dd"): [datetime.date(1908, 3, 4), datetime.date(2001, 2, 3)],
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        for place, ((name, pattern), cells) in enumerate(columns.items(), 1):
            cells = [c / (24 * hours) if isinstance(c, datetime.timedelta) else c for c in cells]
            sheet.write_column(2, place, [name, *cells], book.add_format({"num_format": pattern}))
        sheet.write_column(2, 6, ["pay", 1.5, 2.5])
    assert load_table(tmp_path / "t.xlsx").frame.rows() == [
        (93_600, 7_200_000, 60, -5400, "1908-03-04", 1.5),
        (109_800, 3_240_000_000, 90, 43_200, "2001-02-03", 2.5),
    ]


def save_with_openpyxl(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_formulas_without_a_stored_value(tmp_path, workbook):
    rows = [["a", "twice"], [1, "=2*A2"], [2, "=2*A3"]]
    (warning,) = load_table(save_with_openpyxl(tmp_path / "t.xlsx", rows)).warnings
    assert "In 'twice', formulas have no stored value" in warning and "recalculate" in warning
    (warning,) = load_table(workbook(Data={f"A{n}": row for n, row in enumerate(rows, 1)})).warnings
    assert "In 'twice', every formula has the stored value 0" in warning
    with pytest.raises(CoveyError, match=r"no stored value.*recalculate"):
        load_table(save_with_openpyxl(tmp_path / "t.xlsx", [["name", "a"], ["x", "=1+1"]]))


def test_calculated_formulas_need_no_warning(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        for row in range(3):
            sheet.write_formula(row + 1, 0, "=ROW()-2", None, row)
    table = load_table(tmp_path / "t.xlsx")
    assert (table.frame["a"].to_list(), table.warnings) == ([0, 1, 2], ())


HIDDEN_NOTES = ("Read 1 hidden row along with the visible ones.", "Read 1 hidden column too: 'a'.")


def test_hidden_rows_and_columns_are_noted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in table_at("C", 2).items():
            sheet.write_row(place, row)
        for row in (3, 50):
            sheet.set_row(row, None, None, {"hidden": True})
        for columns in ("D:D", "H:XFD"):
            sheet.set_column(columns, None, None, {"hidden": True})
    table = load_table(tmp_path / "t.xlsx")
    assert (table.frame.rows(), table.notes[1:]) == (ROWS, HIDDEN_NOTES)


def test_so_they_are_in_ods(tmp_path):
    book, sheet = OpenDocumentSpreadsheet(), Table(name="t")
    sheet.addElement(TableColumn(numbercolumnsrepeated=2))
    sheet.addElement(TableColumn(visibility="collapse"))
    for number, cells in enumerate([("id", "a"), ("1", "5"), ("2", "7")]):
        sheet.addElement(row := TableRow(visibility="filter" if number == 1 else "visible"))
        row.addElement(TableCell())
        for cell in cells:
            row.addElement(TableCell(valuetype="string", stringvalue=cell))
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "t.ods")
    assert load_table(tmp_path / "t.ods").notes[1:] == HIDDEN_NOTES


def test_far_formatting_is_no_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1, 2])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert load_table(tmp_path / "t.xlsx").frame.shape == (2, 1)


REPEATED = (
    '<table:table><table:table-row table:number-rows-repeated="1000000"><table:table-cell '
    'table:number-columns-repeated="1000" office:value="1"/></table:table-row></table:table>'
)


@pytest.mark.parametrize(
    ("part", "content", "copies", "message"),
    [
        ("content.xml", REPEATED, 1, "1,000,000 rows by 1,000 columns"),
        ("xl/workbook.xml", " ", 40_000_000, "200 times its size"),
        ("sales.csv", "a,b\n1,2\n", 1, r"an archive of 'sales\.csv'"),
    ],
    ids=["repeats", "bomb", "no workbook"],
)
def test_archives_that_are_refused(tmp_path, part, content, copies, message):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(part, content * copies)
    with pytest.raises(CoveyError, match=message):
        load_table(tmp_path / "t.zip")
