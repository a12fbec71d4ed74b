import bz2
import gzip
import json
import pickle
import random
from pathlib import Path

import polars as pl
import pytest

from covey import CoveyError, CoveyWarning, read_table
from covey.files.read import load_table

HEADER = "name,price,sold"
LINES = [
    "Ann Lee,1.5,10",
    "Bo,2.25,20",
    "Cy de Wit,3.5,35",
    "Di,4.75,41",
    "Ed,5.5,57",
    "Flo,6.5,63",
]
BODY = "\n".join(LINES) + "\n"
CLEAN = f"{HEADER}\n{BODY}"
ROWS = [(name, float(price), int(sold)) for name, price, sold in (x.split(",") for x in LINES)]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "repeated tabs": CLEAN.replace(",", "\t").replace("\t20", "\t\t20"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "    "),
    "spaces and quotes": "name price sold\n" + "".join(f'"{a}" {b} {c}\n' for a, b, c in ROWS),
    "markdown": "| name | price | sold |\n|---|---|---|\n"
    + "".join(f"| {a} | {b} | {c} |\n" for a, b, c in ROWS),
    "space after separator": CLEAN.replace(",", ", "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the body": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "empty rows": CLEAN.replace("Bo,", "\n,,\n  \nBo,") + ",,\n\n",
    "title": f"Sales, by waiter\n\n{CLEAN}",
    "title touching the header": f"Sales in 2024,,\n{CLEAN}",
    "title with commas over semicolons": f"Sales, 2023, final\n{GERMAN}",
    "comments": f"# made on 2024-01-02, by hand\n# 6 rows\n{CLEAN}",
    "many lines of notes": "This line says how the figures were collected\n" * 30 + f"\n{CLEAN}",
    "commented header": f"# {CLEAN}",
    "export details": f"Report,Sales\nYear,2024\nRows,6\n\n{CLEAN}",
    "export details touching the header": f"Exported by,Ann\nRows,6\n{CLEAN}",
    "excel's hint": f"sep=;\n{GERMAN}",
    "units": f"{HEADER}\n,EUR,pieces\n{BODY}",
    "group row": f"Staff,Figures,\n{CLEAN}",
    "blank under the header": f"{HEADER}\n\n{BODY}",
    "repeated header": CLEAN.replace("Di,", f"{HEADER}\nDi,"),
    "repeated header after a page break": CLEAN.replace("Di,", f"\n{HEADER}\nDi,"),
    "footnotes": f"{CLEAN}\nSource: the till, 2024\n1) With tax, service, and tips, too\n",
    "footnote touching the table": f"{CLEAN}Source: the till,2024\n",
    "long footnote touching the table": f"{CLEAN}All figures are provisional until audited\n",
    "numbered footnote touching the table": f"{CLEAN}1/ With tax\n",
    "row count": f"{CLEAN}\n(6 rows affected)\n",
    "small table above": f"best,price,sold\nFlo,6.5,63\n\n{CLEAN}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "end-of-file mark": f"{CLEAN}\x1a",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, text):
    table = load(text)
    assert table.frame.columns == ["name", "price", "sold"]
    assert table.frame.rows() == ROWS
    assert not table.warnings


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("", ["column_1", "column_2", "column_3"]),
        ("Sales of 2024\n\n", ["column_1", "column_2", "column_3"]),
        (",a,a\n", ["column_1", "a", "a_2"]),
        ("a,a,a_2\n", ["a", "a_3", "a_2"]),
        ('" a ","b\nc",d\n', ["a", "b c", "d"]),
        ("country,2019,2020\n", ["country", "2019", "2020"]),
        ("Source,World Bank\n\ncountry,2019,2020\n", ["country", "2019", "2020"]),
        (",Sales,Sales\ncountry,2019,2020\n", ["country", "2019", "2020"]),
        ("지역,2019년,65세\n", ["지역", "2019년", "65세"]),
        (",0,1\n", ["column_1", "0", "1"]),
        ("*,^a.*$,a\n", ["(*)", "(^a.*$)", "a"]),
        ("a,b\n", ["column_1", "a", "b"]),
        ("name,2020,\n,men,women\n", ["name", "men", "women"]),
        ("name,men,women\nname,count,count\n", ["name", "men", "women"]),
        ("name,#,# of sales\n", ["name", "#", "# of sales"]),
    ],
)
def test_headers(load, header, names):
    frame = load(header + BODY).frame
    assert (frame.columns, frame.rows()) == (names, ROWS)


def test_merged_header_cells_cover_the_blanks_to_their_right(load):
    frame = load("area,2019,,2020,\n,m,f,m,f\nA,1,2,3,4\nB,5,6,7,9\nC,2,1,5,3\n").frame
    assert frame.columns == ["area", "2019 m", "2019 f", "2020 m", "2020 f"]


def test_wavelengths_are_a_header_but_a_first_row_of_numbers_is_not(load):
    body = "0.5,0.1,0.7,0.2\n0.3,0.9,0.2,0.4\n0.8,0.2,0.6,0.1\n"
    assert load("400,402,404,406\n" + body).frame.columns == ["400", "402", "404", "406"]
    assert load("400,402,401,406\n" + body).frame.shape == (4, 4)


@pytest.mark.parametrize("row", ["Gil,,", "Gil,NA,NA", "Gil,,7", "Gil,secret,secret", "#1 Gil,1,2"])
@pytest.mark.parametrize("place", [1, 3, 6])
def test_a_row_with_missing_values_is_kept_wherever_it_is(load, row, place):
    frame = load("\n".join([HEADER, *LINES[:place], row, *LINES[place:]])).frame
    assert frame.shape == (7, 3) and frame.columns[0] == "name"


def test_a_first_row_without_numbers_is_data(load):
    assert load(f"{HEADER}\nAruba,,\n{BODY}").frame.row(0) == ("Aruba", None, None)


def test_column_numbers_under_the_header_are_no_row(load):
    assert load("a,b,c\n(1),(2),(3)\n5,1,9\n7,2,4\n").frame.rows() == [(5, 1, 9), (7, 2, 4)]


@pytest.mark.parametrize("text", ["a,b,c\n1,2,3\n5,1,9", "a,b\n2000,1900\n5,1", "0,1\n5,3"])
def test_a_first_row_that_only_resembles_a_header_is_kept(load, text):
    assert load(text).frame.height == 2


def test_spaces_in_dates_separate_nothing(load):
    assert load("a,b,c\nX,Jan 1 2000,39.81\nX,Feb 1 2000,36.35\n").frame["c"][1] == 36.35


def test_one_column(load):
    assert load("price\n1,5\n2,25\n3,5\n").frame.rows() == [(1.5,), (2.25,), (3.5,)]
    assert load("unit price\n1.5\n2\n").frame.to_dict(as_series=False) == {"unit price": [1.5, 2]}
    assert load("5\n7\n6\n").frame.shape == (3, 1)


SENTENCES = [
    "I ordered 2 cards on 3 May and neither has come",
    "Why was I charged twice, and who do I ask?",
    '"Pending" is all that the app says',
    "42",
    "Hello, my PIN is blocked; please, help",
    "How do I top up by 10 pounds",
    "Where is my refund",
    "Can I have a second card",
]


@pytest.mark.parametrize("is_quoted", [True, False])
def test_one_column_of_sentences(load, small_blocks, is_quoted):
    lines = ['"' + s.replace('"', '""') + '"' if is_quoted and "," in s else s for s in SENTENCES]
    table = load("\n".join(["text", *lines * 30]))
    assert table.frame.to_dict(as_series=False) == {"text": SENTENCES * 30}
    assert not table.warnings


@pytest.mark.parametrize("form", ["Parcel number {} came far too late", "Thanks, order {} is here"])
def test_sentences_that_are_all_alike(load, form):
    lines = [form.format(number) for number in range(30)]
    assert load("\n".join(["review", *lines])).frame["review"].to_list() == lines


def test_real_sentences(shared, tmp_path):
    for name in ("banking", "tweets", "stackoverflow"):
        texts = pl.read_csv(shared / f"texts/{name}.csv.gz", columns=["text"], n_rows=1500)
        texts.write_csv(tmp_path / "texts.csv")
        expected = texts["text"].str.strip_chars().str.normalize("NFC")
        assert read_table(tmp_path / "texts.csv")["text"].equals(expected), name


def test_numpy_savetxt(load):
    frame = load("# x y\n1.0e+00 2.5e+00\n3.0e+00 4.5e+00\n").frame
    assert frame.to_dict(as_series=False) == {"x": [1, 3], "y": [2.5, 4.5]}


def test_a_second_table_is_reported(load):
    table = load(f"{CLEAN}\nshop,area,staff\nNorth,100,3\nSouth,120,4\n")
    assert table.frame.rows() == ROWS
    assert "another table below" in table.warnings[0]


@pytest.mark.parametrize("name", ['5" pizza', '"Big" Al', '"Al', "a|b", "a;b"])
def test_odd_marks_in_text_lose_no_row(load, name):
    assert load(CLEAN.replace("Bo", name)).frame["sold"].tail(4).to_list() == [35, 41, 57, 63]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["메뉴", "价格 ✅", "Größe №"]),
        ("utf-8", ["Łódź", "ı", "é"]),
        ("gbk", ["城市", "销量", "价格"]),
        ("cp1252", ["MUNICÍPIO", "POPULAÇÃO", "ÁREA"]),
        ("cp1252", ["NOME", "POPULAÇÃO", "PIB"]),
        ("utf-8", ["name", "£", "±"]),
        ("cp1252", ["name", "Price £", "sold"]),
        ("gbk", ["客户编号", "消费金额", "购买次数"]),
        ("cp932", ["都道府県", "人口", "面積"]),
        ("cp932", ["都道府県", "人口①", "㈱の面積"]),
        ("big5", ["縣市", "人口", "面積"]),
        ("cp1251", ["Регион", "Население", "Площадь"]),
        ("cp1250", ["Województwo", "Ludność", "Łódź"]),
        ("cp1254", ["Şehir", "Nüfus", "Yüzölçümü"]),
        ("cp949", ["메뉴", "가격", "똠얌꿍 판매량"]),
        ("utf-8", ["CafÃ©", "SÃ£o Paulo", "ä¸å›½"]),
        ("utf-16", ["메뉴", "가격", "판매량"]),
        ("utf-16-le", ["name", "price", "sold"]),
        ("utf-16-be", ["name", "Größe", "sold"]),
        ("cp949", ["메뉴", "가격", "판매량"]),
        ("gbk", ["地区", "城镇人口比重", "百户拥有汽车量"]),
        ("cp1252", ["Straße", "Größe", "Umsatz (€)"]),
        ("cp1252", ["Région", "Année", "Quantité"]),
        ("cp1252", ["Município", "Preço", "População"]),
    ],
)
def test_encodings(load, encoding, names):
    table = load(",".join(names) + "\n" + BODY, encoding)
    assert (table.frame.columns, table.frame.rows()) == (names, ROWS)
    assert table.encoding in table.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("dress", ["£{}", "€{}", "{} €", "{}°"])
def test_a_sign_may_be_the_only_foreign_character(load, encoding, dress):
    lines = [f"{name},{dress.format(price)},{sold}" for name, price, sold in ROWS]
    assert load("\n".join([HEADER, *lines]), encoding).frame.rows() == ROWS


def test_a_named_encoding_overrides(load):
    assert load("имя,цена,шт\n" + BODY, "cp1251", encoding="cp1251").frame.columns[1] == "цена"


def test_gzip_is_known_by_its_contents(load):
    assert load(gzip.compress(CLEAN.encode("utf-16"))).frame.rows() == ROWS


def test_parquet(tmp_path):
    frame = pl.DataFrame(ROWS, ["name", "price", "sold"], orient="row")
    frame.write_parquet(path := tmp_path / "sales [1].parquet")
    assert read_table(path).equals(frame)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        (",,\n,,\n", {}, "no rows"),
        (HEADER, {}, "no rows"),
        (CLEAN.replace("Bo", "Ek, Bo"), {}, "'Ek,Bo,2.25,20' has 4 cells"),
        ("<html><table></table></html>", {}, "web page"),
        ('[{"a": 1}]', {}, "JSON"),
        (b"SQLite format 3\0" + bytes(100), {}, "is a SQLite database"),
        (pickle.dumps([1, 2]), {}, "is a Python pickle"),
        (bz2.compress(CLEAN.encode()), {}, "not by gzip"),
        (random.Random(0).randbytes(2000), {}, "is a binary file"),
        (bytes(2000), {}, "is a binary file"),
        ('{"a": 1}\n{"a": ', {}, "cannot be read as JSON Lines"),
        ('{\n  "a": 1\n}', {}, "JSON document"),
        (b"\x93NUMPY\x01\0", {}, "damaged npy"),
        (b"PAR1 and no more", {}, "damaged Parquet"),
        (b"PK\x03\x04 and no more", {}, "not a workbook"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "Cannot read"),
        ("é,b\n1,2\n".encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "'klingon' is not an encoding"),
        (CLEAN, {"encoding": "hex"}, "'hex' is not an encoding"),
        (CLEAN, {"sheet": "Sales"}, "no sheet 'Sales'"),
        (CLEAN, {"decimal": "dot"}, "'dot'"),
        ("a," * 30_000 + "\n" + "1," * 30_000, {}, "limit of 25,000"),
        ("a," * 20_000 + "\n" * 10_000 + "1,2", {}, "limit of 60,000,000 cells"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_read_gets_a_message(load, content, options, message):
    with pytest.raises(CoveyError, match=message):
        load(content, **options)


@pytest.mark.parametrize(("filler", "message"), [(b"1,2\n", "200 times"), (b"1111", "line longer")])
def test_a_gzip_bomb_is_refused(load, filler, message):
    with pytest.raises(CoveyError, match=message):
        load(gzip.compress(filler * 2**18) * 300)


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(CoveyError, match=r"no file .*nowhere\.csv"):
        read_table(tmp_path / "nowhere.csv")
    with pytest.raises(CoveyError, match="folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("url", ["s3://bucket/t.csv", Path("gs://bucket/t.csv"), "x-db://me:pw@db"])
def test_a_url_is_named_as_such(url):
    with pytest.raises(
        CoveyError, match=r"is a URL \([a-z3-]+://\.\.\.\), and Covey reads only local"
    ):
        read_table(url)


def test_json_lines(load):
    lines = [
        {"id": "007", "at": {"city": "Oslo"}, "sold": 1, "embedding": [1, 0.5]},
        {"id": "008", "sold": 2.5, "embedding": None, "late": True},
    ]
    text = "\n\n".join(map(json.dumps, lines))
    for content in (text, gzip.compress(text.encode("utf-16"))):
        frame = load(content).frame
        assert frame.columns == ["id", "at.city", "sold", "embedding", "late"]
        assert frame.rows() == [("007", "Oslo", 1, [1, 0.5], None), ("008", None, 2.5, None, True)]


def test_json_lines_as_python_and_people_write_them(load):
    frame = load(
        '# an export\n{"a": NaN, "b": "x NaN"}\n{"a": 1.5, "b": "\\""}\n{"a": -Infinity}'
    ).frame
    assert frame.rows() == [(None, "x NaN"), (1.5, '"'), (None, None)]


def test_read_table_warns_of_cells_that_are_not_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text(CLEAN.replace("35", "3S"))
    with pytest.warns(CoveyWarning, match="'3S' in row 3"):
        assert read_table(path)["sold"].to_list() == [10, 20, None, 41, 57, 63]


def test_the_real_files_read_as_expected(shared):
    for name, expected in json.loads((shared / "tables/expected.json").read_bytes()).items():
        frame = load_table(shared / "tables" / name).frame
        assert frame.shape == (expected["rows"], expected["columns"]), name
        for column, total in expected["numeric"].items():
            assert frame[:, expected["numeric_positions"][column]].sum() == pytest.approx(total)
