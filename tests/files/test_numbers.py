import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey.files.read import load_table


def column_of(load, cells, separator=",", beside="7", **options):
    lines = [f"a{separator}b", *(f'"{cell}"{separator}"{beside}"' for cell in cells)]
    table = load("\n".join(lines), **options)
    return table.frame["a"].to_list(), table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,395", "477", "12,000,000"], [1395, 477, 12_000_000]),
        (["1,395", "2,001"], [1395, 2001]),
        (["1.234,5", "12,25"], [1234.5, 12.25]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\xa0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "$ (6)"], [1200.5, -3, -4, -5, -6]),
        (["12,50 €", "1.200,00 €"], [12.5, 1200]),
        (["R$ 1.200,00", "R$ 3,10"], [1200, 3.1]),
        (["6,000원", "12,500원"], [6000, 12500]),
        (["12%", "7.5 %", "-3%"], [12, 7.5, -3]),
        (["12 kg", "7.5kg", "3"], [12, 7.5, 3]),
        (["−3.5", "4-", "+5", "△6"], [-3.5, -4, 5, -6]),
        (["１２３", "4"], [123, 4]),
        (["1e3", "1,5E-2", " 7 "], [1000, 0.015, 7]),
        (["12*", "13²", "14[1]"], [12, 13, 14]),
        (["1.5", "NA", "n/a", "-", "...", "#DIV/0!", "NULL", "", "NaN", "?"], [1.5] + [None] * 9),
        (["€1.2M", "€565K", "€0", "€2B"], [1_200_000, 565_000, 0, 2e9]),
        (["2.3T", "270.5B", "900M"], [2.3e12, 270.5e9, 9e8]),
        (["12.5 ± 0.3", "7±1"], [12.5, 7]),
        (["1 - Poor", "2", "3", "5 (Very good)"], [1, 2, 3, 5]),
        (["3.5万", "2亿", "8000"], [35_000, 2e8, 8000]),
        (["3만원", "5,000원"], [30_000, 5000]),
        (["2 MB", "3.5MB"], [2, 3.5]),
        (["19.5 kmpl", "21 kmpl", "NA"], [19.5, 21, None]),
        (["1 star", "4 stars"], [1, 4]),
        (["63.4 p", "53.0 bep", "60.1 ", ": c", "7 (e)"], [63.4, 53, 60.1, None, 7]),
        (["$5", " $ -   ", "$    7"], [5, 0, 7]),
    ],
    ids=str,
)
def test_spellings(load, cells, values):
    read, table = column_of(load, cells)
    assert read == values
    assert not table.warnings


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "150"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["2024-01-02", "2024-01-03"],
        ["1.2.2024", "13.2.2024"],
        ["10:30", "11:45"],
        ["192.168.0.1", "10.0.0.2"],
        ["1호선", "2호선"],
        ["1 - Male", "2 - Female"],
        ["18-24", "25-34"],
        ["None", "Basic", "unknown"],
    ],
    ids=str,
)
def test_what_is_not_a_number_stays_as_written(load, cells):
    assert column_of(load, cells)[0] == cells


def test_the_files_other_columns_settle_three_digits_after_a_mark(load):
    assert column_of(load, ["1.234", "2.500"], ";", beside="0,5")[0] == [1234, 2500]
    assert column_of(load, ["1.234", "2.500"], ";", beside="0.5")[0] == [1.234, 2.5]
    assert column_of(load, ["1,234", "2,500"], ";", beside="0,5")[0] == [1.234, 2.5]
    assert column_of(load, ["1,234", "2,500"], ";", beside="0.5")[0] == [1234, 2500]
    assert column_of(load, ["51.5074", "9.1"], ";", beside="0,5")[0] == [51.5074, 9.1]


def test_a_guess_names_the_option_that_settles_it(load):
    values, table = column_of(load, ["1.234", "987"], ";")
    assert values == [1234, 987]
    assert "'1.234' was read as 1234" in table.warnings[0]
    assert "--decimal point" in table.warnings[0]
    values, table = column_of(load, ["1.234", "987"], ";", decimal="point")
    assert (values, table.warnings) == ([1.234, 987], ())


def test_a_guess_holds_for_the_whole_file(load):
    table = load("people;firms\n86.324;2.220\n12.001;987\n")
    assert table.frame.rows() == [(86324, 2220), (12001, 987)]


def test_cells_that_are_not_numbers_are_named(load):
    values, table = column_of(load, [*"12345678", "about 9", "inf"])
    assert values == [1, 2, 3, 4, 5, 6, 7, 8, None, None]
    assert "'about 9' in row 9, 'inf' in row 10" in table.warnings[0]


@pytest.mark.parametrize("cell", ["2 dozen", "12B", "2.0T"])
def test_a_rare_word_is_neither_a_unit_nor_a_power(load, cell):
    values, table = column_of(load, [*"12345678", cell])
    assert values[-1] is None and repr(cell) in table.warnings[0]


def test_a_limit_is_not_missing(load):
    values, table = column_of(load, ["<0.5", "3.25", "> 90", "10+"])
    assert values == [0.5, 3.25, 90, 10]
    assert "'<0.5', '> 90', '10+' give only a limit" in table.warnings[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["< 1 year", "2 years", "3 years", "10+ years"], [1, 2, 3, 10]),
        (["Less than 1 year", "2", "3", "More than 50 years"], [1, 2, 3, 50]),
        (["4 or less hours", "5 hours", "6 hours", "10 or more hours"], [4, 5, 6, 10]),
        (["Under $5", "$7", "$8", "$20 and over"], [5, 7, 8, 20]),
        (["0", "1", "2", "3 or more"], [0, 1, 2, 3]),
        (["1명", "2명", "3명", "4명 이상"], [1, 2, 3, 4]),
    ],
)
def test_a_limit_may_be_in_words(load, cells, values):
    read, table = column_of(load, cells)
    assert read == values
    assert len(table.warnings) == 1 and f"{cells[-1]!r} give only a limit" in table.warnings[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["< 20 yrs", "> 20 yrs"],
        ["Under 18", "18 or older"],
        ["<5", "5", ">5"],
        ["<30"] * 5 + ["30-35"] + [">35"] * 5,
        ["0"] * 5 + ["1"] * 5 + ["2 to 5"],
    ],
)
def test_bands_are_categories(load, cells):
    values, table = column_of(load, cells)
    assert values == cells and not table.warnings


@pytest.mark.parametrize("numbers", [range(15), [1, 2, 3, 4, 5] * 8])
def test_one_range_among_measurements_or_ratings_is_a_missing_value(load, numbers):
    values, table = column_of(load, [*map(str, numbers), "3-4"])
    assert values == [*numbers, None] and "'3-4'" in table.warnings[0]


def test_lists_of_ticked_answers_are_not_decimals(load):
    cells = ["1", "2", "3", "1,2", "1,3", "2", "1,2,3"] * 3
    values, table = column_of(load, cells)
    assert values == cells and "'1,2,3' list several numbers" in table.warnings[0]


@pytest.mark.parametrize("name", ["StockCode", "InvoiceNo", "Invoice"])
def test_codes_with_a_letter_are_not_missing(load, name):
    codes = [*map(str, range(21280, 21290)), "21286A"]
    table = load(f"{name},sold\n" + "".join(f"{code},7\n" for code in codes))
    assert (table.frame[name].to_list(), table.warnings) == (codes, ())


def test_a_files_own_word_for_missing_may_be_frequent(load):
    values, table = column_of(load, [*range(12), *["geheim"] * 8])
    assert values == [*range(12), *[None] * 8]
    assert "8 cells are not numbers" in table.warnings[0]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["1 kg", "500 g", "2 kg"], "mixes the units"),
        ([*"1234", "ab", "cd", "ef"], "'ab' in row 5"),
    ],
)
def test_a_column_of_mostly_numbers_is_never_text_in_silence(load, cells, reason):
    values, table = column_of(load, cells)
    assert values == cells
    assert reason in table.warnings[0]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["{}", "{} €", "${}", "{}%"]),
)
def test_any_amount_survives_any_convention(cents, marks, dress):
    spelled = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    frame = pl.DataFrame({"a": [dress.format(text) for text in spelled]})
    assert load_table(frame).frame["a"].to_list() == [c / 100 for c in cents]
