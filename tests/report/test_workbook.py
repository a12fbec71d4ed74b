"""segments.xlsx, read back as a spreadsheet program would."""

import openpyxl
import pytest

import covey
from covey.files import write_xlsx
from tests.segments import SEGMENTS, customers

NAMES = ["=1+1", "007", "http://example.com"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "customers.csv"
    table = customers().drop("name").rename({"region": "=region"})
    table.with_columns(id=table.with_row_index()["index"].cast(str).str.zfill(5)).write_csv(path)
    return covey.analyze(path, ["Income (k$)", "spending"], "kmeans", k=3, names=NAMES)


def test_the_workbook_has_a_summary_the_profiles_and_the_rows_and_text_stays_text(result, tmp_path):
    result.save(tmp_path, xlsx=True)
    book = openpyxl.load_workbook(tmp_path / "segments.xlsx")
    assert book.sheetnames == ["Summary", "Profiles", "Rows"]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)

    summary = list(book["Summary"].values)
    assert summary[0][0] == "3 stable segments among 180 rows"
    segments = [row[1:4] for row in summary if row[0] in (0, 1, 2)]
    assert segments == [
        (n, size, pytest.approx(size / 180)) for n, size in zip(NAMES, (90, 60, 30), strict=True)
    ]

    lines = {row[:2]: row[3:] for row in book["Profiles"].values if row[2]}
    for row in result.profile_table().rows():
        assert lines[row[:2]] == pytest.approx(row[3:])

    header, *rows = book["Rows"].values
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert columns["id"][:2] == ("00000", "00001")
    assert list(columns["cluster_name"]) == [NAMES[segment] for segment in SEGMENTS]
    assert list(columns["spending"]) == customers()["spending"].to_list()


def test_rows_past_a_sheets_limit_are_refused_and_nothing_is_written(result, tmp_path, monkeypatch):
    monkeypatch.setattr(write_xlsx, "MAX_SHEET_ROWS", 179)
    with pytest.raises(covey.CoveyError, match="at most 179 rows"):
        result.save(tmp_path, xlsx=True)
    assert not list(tmp_path.iterdir())


def test_a_row_is_tall_enough_for_its_wrapped_text(tmp_path):
    names = ["a name that is far too long for one line of its narrow column", "b", "c"]
    result = covey.analyze(customers(), ["Income (k$)", "spending"], "kmeans", k=3, names=names)
    result.save(tmp_path, xlsx=True)
    sheet = openpyxl.load_workbook(tmp_path / "segments.xlsx")["Profiles"]
    assert sheet.row_dimensions[1].height >= 4 * 15  # 64 characters, at 16 to a line
    assert sheet.row_dimensions[2].height is None
