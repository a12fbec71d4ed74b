import numpy as np
import polars as pl
import pytest

import covey
from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table
from tests.segments import SEGMENTS, customers

TABLE = customers().drop("name")
N = TABLE.height


def card(number):
    digits = f"4539{number * 7919:011}"
    doubled = sum(sum(divmod(int(d) * (2 - p % 2), 10)) for p, d in enumerate(reversed(digits)))
    return digits + str(-doubled % 10)


PERSONAL = [
    ("who", "person{}@example.org".format),
    ("who", lambda n: f"Ann Lee <ann{n}@example.org>"),
    ("who", lambda n: f"member {n}" if n else "ann@example.org"),
    ("reach", lambda n: f"+44 20 7946 {n:04}"),
    ("reach", lambda n: f"(555) 010-{n:04}"),
    ("reach", lambda n: f"555-010-{n:04}"),
    ("reach", lambda n: f"010-2345-{n:04}"),
    ("reach", lambda n: 13_800_000_000 + 7919 * n),
    ("Mobile", lambda n: 5_550_100_000 + 7919 * n),
    ("PHONENUMBER", lambda n: f"{40 + n}.67.8555"),
    ("연락처", lambda n: f"2345-{n:04}"),
    ("where", lambda n: f"{n + 1} Elm Street, Springfield"),
    ("where", lambda n: f"{n % 4 + 1} N. Harbor Dr"),
    ("where", lambda n: f"Hauptstraße {n + 1}"),
    ("where", lambda n: f"서울시 강남구 테헤란로 {n + 1}"),
    ("where", lambda n: f"北京市朝阳区建国路{n + 1}号"),
    (
        "Address Line 1",
        lambda n: f"{['Rose', 'Ivy', 'Oak', 'Elm', 'Fir'][n % 5]} {chr(65 + n % 26)} House",
    ),
    ("key", lambda n: f"123-45-{n:04}"),
    ("key", lambda n: f"900101-1{n:06}"),
    ("key", lambda n: f"11010519900307{n:03}X"),
    ("national_id", lambda n: 123_456_789 + 7919 * n),
    ("passport no", lambda n: f"M{1_234_567 + n}"),
    ("paid with", card),
    ("paid with", lambda n: int(card(n))),
    ("paid with", lambda n: f"4539 1488 0343 {n:04}"),
    ("bank", lambda n: f"DE89 3704 0044 0532 {n:04} 00"),
    ("bank", lambda n: f"GB29NWBK6016133192{n:04}"),
    ("seen at", lambda n: f"192.0.2.{n}"),
    ("seen at", lambda n: f"2001:db8:85a3::8a2e:{n:x}"),
]


@pytest.mark.parametrize(("name", "cell"), PERSONAL, ids=[str(cell(1)) for _, cell in PERSONAL])
def test_personal_columns_are_shown_nowhere_and_refused_by_name(name, cell):
    table = load_table(TABLE.with_columns(pl.Series(name, [cell(n) for n in range(N)])))
    prepared = prepare_table(table, columns=["*"])
    assert "contact details" in prepared.columns_left_out[name]
    assert prepared.label_column is None
    assert name not in prepared.described().columns
    for option in ("columns", "describe"):
        with pytest.raises(CoveyError, match="contact details"):
            prepare_table(table, **{option: [name]})


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("phone", lambda n: ["Yes", "No"][n % 2]),
        ("Street", lambda n: ["Paved", "Gravel"][n % 2]),
        ("address", lambda n: n % 31),
        ("email", lambda n: n % 17),
        ("Phone model", lambda n: f"Pixel {n % 9}"),
        ("app version", lambda n: f"1.2.0.{n % 9}"),
        ("drive", lambda n: ["4 Wheel Drive", "Front", "Rear"][n % 3]),
        ("order", lambda n: f"CA-2019-{152_156 + n}"),
        ("revenue", lambda n: 10**10 + 55_555_577 * n),
        ("day", lambda n: f"01-02-20{n % 24:02} 10:30"),
    ],
)
def test_columns_that_only_sound_personal(name, cell):
    table = load_table(TABLE.with_columns(pl.Series(name, [cell(n) for n in range(N)])))
    shown = prepare_table(table, describe=[name]).described()[name]
    assert shown.n_unique() == table.frame[name].n_unique()
    assert not shown.cast(pl.String).str.contains("hidden").any()


def test_a_stray_phone_number_is_masked_wherever_cells_are_shown():
    secret = "555-010-4477"
    data = {name: [secret, *map(str, column[1:])] for name, column in customers().to_dict().items()}
    data["age"] = np.random.default_rng(0).normal(40, 9, N)
    prepared = prepare_table(load_table(data), columns=["age", "spending", "region"])
    assert prepared.row_names(np.arange(2)).to_list() == ["[hidden]", "customer 1"]
    assert "'[hidden]' in row 1" in prepared.warnings[0]
    shown = [prepared.warnings, prepared.preparation.feature_names, prepared.described().rows()]
    assert secret not in str(shown)


@pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")
def test_no_file_but_the_labelled_rows_holds_excluded_or_personal_values(tmp_path):
    table = TABLE.with_columns(
        diagnosis=np.array(["gout", "mumps", "scurvy"])[SEGMENTS],
        dose=pl.Series(["overdosed", *map(str, 777_000 + SEGMENTS[1:])]),
        email=pl.Series([f"person{n}@example.org" for n in range(N)]),
    )
    result = covey.analyze(table, exclude=["diagnosis", "dose"], method="kmeans", k=3)
    result.save(tmp_path)
    secrets = [b"mumps", b"scurvy", b"overdosed", b"777,00", b"@example.org"]
    for name in ("report.html", "summary.json", "model.covey"):
        assert [each for each in secrets if each in (tmp_path / name).read_bytes()] == [], name
    assert "overdosed" not in str(result.model.place(table).warnings)
    assert b"scurvy" in (tmp_path / "clusters.csv").read_bytes()


def test_messages_that_all_have_a_signature_are_masked_and_not_refused():
    topics = ["my card was lost and needs blocking", "the parcel is late again this week"]
    messages = [
        f"Hello, I am writing because {topics[n % 2]}. Please could you look into it as soon as "
        f"you can? Thanks, user{n}@example.org"
        for n in range(40)
    ]
    texts = prepare_table(load_table({"message": messages}), text="message").texts()
    assert texts.str.ends_with("Thanks, [hidden]").all()
