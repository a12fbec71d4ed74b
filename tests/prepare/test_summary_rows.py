import numpy as np
import pytest

from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.summary_rows import find_totals

rng = np.random.default_rng(0)
PARTS = rng.integers(100, 5000, (24, 3))
SHOPS = [(f"shop {number}", *row) for number, row in enumerate(PARTS.tolist())]


def summed(label, start=0, stop=None):
    return (label, *PARTS[start:stop].sum(axis=0).tolist())


def totals_in(rows):
    table = load_table(dict(zip("abcd", map(list, zip(*rows, strict=True)), strict=False)))
    return [rows[place] for place in np.flatnonzero(find_totals(table))]


@pytest.mark.parametrize("label", ["Total", "합 계", "总计", "Insgesamt", "Deutschland", ""])
def test_a_grand_total_at_either_end(label):
    assert totals_in([*SHOPS, summed(label)]) == [summed(label)]
    assert totals_in([summed(label), *SHOPS]) == [summed(label)]


@pytest.mark.parametrize("label", ["Subtotal", "North total", "소계", "Bavaria"])
@pytest.mark.parametrize("step", [1, -1])
def test_subtotals_above_or_below_their_parts(label, step):
    rows, totals = [], []
    for start, stop in [(0, 5), (5, 7), (7, 16), (16, 24)]:
        totals.append(summed(label, start, stop))
        rows += [*SHOPS[start:stop], totals[-1]]
    assert (
        totals_in([*rows, summed("Everywhere")][::step]) == [*totals, summed("Everywhere")][::step]
    )


def test_a_total_or_an_average_of_rates_is_known_by_its_label():
    rows = [("Total", 900, 900, 900), ("Average", 800, 800, 800)]
    assert totals_in([*SHOPS, *rows]) == rows


def test_statistics_at_the_foot_of_a_table():
    rows = [(label, 800, 700, 900) for label in ("Class average", "Std. Dev.", "Min", "Max", "n")]
    assert totals_in([*SHOPS, *rows]) == rows
    assert totals_in([*SHOPS, ("Min", 800, 700, 900), ("Max", 700, 900, 800)]) == []


def test_totals_over_a_category():
    both = [("Total", *row) for row in (PARTS[:12] + PARTS[12:]).tolist()]
    assert totals_in([*both, *(("M", *row[1:]) for row in SHOPS)]) == both


def test_a_label_in_a_column_of_ids(load):
    lines = [f"{number},{row[1]}" for number, row in enumerate(SHOPS)]
    table = load("\n".join(["id,sold", *lines, "Total,17"]))
    assert np.flatnonzero(find_totals(table)).tolist() == [24]
    assert not table.warnings


@pytest.mark.parametrize("label", ["Total", "Total Corn Flakes", "Average", "World", "청계"])
@pytest.mark.parametrize("places", [[10], [10, 11, 12], [0, 7, 15, 23]])
def test_a_row_that_is_only_called_so_is_kept(label, places):
    assert totals_in([(label, *r[1:]) if i in places else r for i, r in enumerate(SHOPS)]) == []


@pytest.mark.parametrize("answer", ["Average", "ALL", "National"])
def test_an_answer_that_reads_like_an_average_is_kept(answer):
    few = [("Ann", "Low", 3), ("Bo", answer, 5), ("Cy", "High", 4), ("Di", "Good", 9)]
    assert totals_in(few) == []
    many = [(f"shop {n}", "Low" if n % 2 else "High", n * n % 17) for n in range(30)]
    assert totals_in([*many, ("shop 30", answer, 8)]) == []
    assert totals_in([*many, (None, answer, 8)]) == [(None, answer, 8)]
    assert totals_in([*many, (answer, "Low", 8)]) == [(answer, "Low", 8)]


def test_a_column_of_y_and_n_holds_no_statistics():
    rows = [
        (f"id {n}", "Overall" if n % 5 == 0 else "Part", "YN"[n > 20], n % 7) for n in range(26)
    ]
    assert totals_in(rows) == []


@pytest.mark.parametrize("answers", [["Slight", "Average", "Heavy"], ["Poor", "Average", "Good"]])
def test_a_fitted_category_is_no_average_in_a_small_batch(answers):
    data = {"build": answers * 10, "a": rng.random(30)}
    preparation = prepare_table(load_table(data), columns=["build", "a"]).preparation
    assert preparation.replay(load_table({"build": answers, "a": [0.2, 0.5, 0.4]})).kept.all()


def test_sums_by_chance_are_no_totals():
    for seed in range(30):
        counts = np.random.default_rng(seed).geometric(0.4, 8 + 2 * seed).tolist()
        assert totals_in([("order", count, count * 20, count * 3) for count in counts]) == []


COUNTRIES = [
    *("Chad", "Peru", "Japan", "France", "South Africa", "Central African Republic", "Kenya"),
    *(
        "American Samoa",
        "United States of America",
        "French Polynesia",
        "Micronesia",
        "Korea, Rep.",
    ),
    *("China, Hong Kong Special Administrative Region", "United Arab Emirates", "New Zealand"),
]
AGGREGATES = [
    *("World", "High income", "Low & middle income", "Euro area", "OECD members", "OECD - Total"),
    *("EU-27", "European Union (27)", "Sub-Saharan Africa (excluding high income)", "Arab World"),
    *(
        "East Asia & Pacific",
        "North America",
        "Asia",
        "Latin America and the Caribbean",
        "IDA only",
    ),
    *("Least developed countries: UN classification", "Upper-middle-income countries", "G20"),
    *("Small states", "Western Europe", "Africa (FAO)", "Pre-demographic dividend"),
]


@pytest.mark.parametrize("years", [1, 3])
def test_aggregates_among_countries_are_set_aside_and_listed(years):
    names = np.repeat(sorted(COUNTRIES + AGGREGATES), years)
    data = {"Entity": names, "income group": rng.choice(["High income", "Low income"], len(names))}
    prepared = prepare_table(load_table(data | {name: rng.random(len(names)) for name in "ab"}))
    assert set(names[~prepared.kept]) == set(AGGREGATES)
    [listed] = [each.subject for each in prepared.decisions if each.action == "set aside"]
    assert all(repr(name) in listed for name in AGGREGATES)
    batch = load_table({"Entity": ["Peru", "World"], "a": [0.5, 0.5], "b": [0.5, 0.5]})
    assert prepared.preparation.replay(batch).kept.tolist() == [True, False]


@pytest.mark.parametrize(
    "markets",
    [["USA", "Japan", "Europe"] * 20, ["France"] * 50 + ["Spain", "Italy", "Peru", "Asia"] * 3],
)
def test_regions_are_ordinary_values_in_other_tables(markets):
    data = {"market": markets} | {name: rng.random(len(markets)) for name in "ab"}
    assert prepare_table(load_table(data)).kept.all()
