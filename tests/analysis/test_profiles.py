import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.analysis.profiles.columns import Groups
from covey.analysis.profiles.formats import format_shares, format_values
from covey.analysis.profiles.names import shortened_columns
from covey.analysis.profiles.thresholds import roundest_between
from tests.report.described import described
from tests.segments import SEGMENTS, customers, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


def passes(text, columns):
    """Apply a rule as its reader would."""
    passing = True
    for part in text.split(" and "):
        low, name, sign, limit = re.fullmatch(r"(?:(\S+) < )?(.+) ([>≤]) (\S+)", part).groups()
        values, limit = np.asarray(columns[name]), float(limit.replace(",", ""))
        passing &= values > limit if sign == ">" else values <= limit
        if low:
            passing &= values > float(low.replace(",", ""))
    return passing


def test_names_say_what_is_high_and_low():
    names = [profile.name for profile in covey.analyze(customers(), method="kmeans").profiles]
    assert names == [
        "low Income",
        "high Income, low spending",
        "region = Coast: high Income, high spending",
    ]


@pytest.mark.parametrize(("center", "middle"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_centres_are_in_original_units_and_skip_missing_values(center, middle):
    table = customers()
    table[[3, 100], "spending"] = None
    result = covey.analyze(table, center=center, k=3)
    for profile in result.profiles:
        values = table["spending"].to_numpy()[result.labels == profile.cluster]
        assert profile.size == len(values)
        assert profile.centre["spending"] == pytest.approx(middle(values))
        assert profile.spread["spending"] == pytest.approx(np.nanstd(values, ddof=1))


def test_a_medoid_is_the_most_typical_row_even_after_rows_are_set_aside():
    table = pl.concat([pl.DataFrame({"name": ["blank", "empty"]}), customers()], how="diagonal")
    result = covey.analyze(table, center="medoid", k=3)
    for profile in result.profiles:
        assert set(result.labels[list(profile.typical_rows)]) == {profile.cluster}
        assert profile.centre == table.select(*profile.centre).row(
            profile.typical_rows[0], named=True
        )


def test_unused_columns_describe_clusters_only_when_they_differ():
    rng = np.random.default_rng(1)
    table = customers().with_columns(
        age=rng.normal(np.where(SEGMENTS == 1, 60, 40), 8),
        height=rng.normal(170, 8, len(SEGMENTS)),
        member=(SEGMENTS == 1) & (rng.random(len(SEGMENTS)) < 0.7),
        joined=pl.Series([date(2020, 1, 1) + timedelta(day) for day in range(len(SEGMENTS))]),
    )
    profiles = covey.analyze(table, ["Income (k$)", "spending"], k=3).profiles
    unused = [{trait.phrase for trait in each.traits if not trait.used} for each in profiles]
    assert {"low age", "early joined"} <= unused[0]
    assert {"high age", "member: mostly true"} <= {
        phrase.replace("True", "true") for phrase in unused[1]
    }
    assert {"region: all Coast", "late joined"} <= unused[2]
    assert not any("height" in phrase for phrases in unused for phrase in phrases)


def test_close_averages_get_the_digits_that_part_them():
    table = pl.DataFrame({"depth": np.repeat([37.512, 37.548], [30, 10])})
    trait = covey.analyze(table, columns="depth", k=2).profiles[1].traits[0]
    assert trait.detail == "average 37.548, against 37.521 overall"


def test_shares_are_described_as_shares():
    rng = np.random.default_rng(0)
    mix = np.array([[8, 1, 1], [1, 8, 1], [1, 1, 8]])[SEGMENTS] + rng.random((len(SEGMENTS), 3))
    table = pl.DataFrame(mix * rng.uniform(1, 100, (len(mix), 1)), ["milk", "bread", "fish"])
    profile = covey.analyze(table, scale="shares", k=3).profiles[2]
    assert profile.traits[0].phrase == "high fish share"
    assert re.fullmatch(r"average 7\d\.\d%, against 2\d\.\d% overall", profile.traits[0].detail)
    assert profile.rule.text.startswith("fish share > 0.")


def test_clusters_that_differ_in_everything_are_not_named_for_two_columns():
    rows = np.random.default_rng(0).normal(np.array([0, 9, -9])[SEGMENTS, None], 1, (180, 8))
    names = [profile.name for profile in covey.analyze(rows, method="kmeans", k=3).profiles]
    assert names == ["near the average", "high in every column", "low in every column"]


def test_fifty_clusters_have_fifty_names():
    rows = np.random.default_rng(0).random((1000, 2))
    names = {profile.name for profile in covey.analyze(rows, method="kmeans", k=50).profiles}
    assert len(names) == 50
    assert not any("#" in name or len(name) > 50 for name in names)


def test_columns_keep_their_spelling_and_lose_their_unit_unless_two_would_read_alike():
    spelled = [
        "CASH_ADVANCE",
        "MntWines",
        "Petal.Width",
        "mass_kg",
        "人均GDP",
        "log(income)",
        "(a)",
    ]
    shown = shortened_columns(["Annual Income (k$)", "Sodium [mg]", *spelled])
    assert list(shown.values()) == ["Annual Income", "Sodium", *spelled]
    alike = ["Fat (g)", "Fat (%)"]
    assert list(shortened_columns(alike).values()) == alike


@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_rule_has_the_accuracy_that_it_claims(rows):
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=rows) * 1e4, "b": rng.normal(size=rows) * 1e-9}
    labels = np.digitize(columns["a"] / 1e4 + columns["b"] / 3e-9, [-1.5, 0, 0.8]) - 1
    columns["b"][::17] = np.nan
    table = pl.DataFrame(columns, nan_to_null=True)
    for cluster, rule in enumerate(described(table, labels).rules):
        passing, inside = passes(rule.text, columns), labels == cluster
        assert rule.precision == pytest.approx(inside[passing].mean())
        assert rule.recall == pytest.approx(passing[inside].mean())
        assert min(rule.precision, rule.recall) > 0.6


def test_a_box_is_found_exactly_and_a_random_cluster_gets_no_rule():
    rng = np.random.default_rng(0)
    x, y, z = rng.integers(100, size=(3, 4000)).astype(float)
    labels = np.where((x > 30) & (x <= 60) & (y > 70), 0, np.where(rng.random(4000) < 0.1, 1, -1))
    box, scattered = described(pl.DataFrame({"x": x, "y": y, "z": z}), labels).rules
    assert set(box.text.split(" and ")) == {"30 < x ≤ 60", "y > 70"}
    assert (box.precision, box.recall, scattered) == (1, 1, None)


@given(st.lists(st.floats(-1e151, 1e151), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_cut_off_parts_its_two_neighbours(pair):
    assert pair[0] <= roundest_between(*pair) < pair[1]


def test_a_long_column_is_abridged_between_words():
    name = "Beschäftigte am Wohnort am 30.06.2020 nach Branche - Land- und Forstwirtschaft"
    assert shortened_columns([name])[name] == "Beschäftigte … - Land- und Forstwirtschaft"
    name = "average_number_of_weekly_visits_to_the_shop_on_weekdays"
    assert shortened_columns([name])[name] == "average … visits_to_the_shop_on_weekdays"


AGREEMENT = pl.Enum(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def survey():
    """Three kinds of respondent, who answer only in words."""
    rng = np.random.default_rng(0)

    def answers(*usual):
        codes = np.clip(np.array(usual)[SEGMENTS] + rng.integers(2, size=len(SEGMENTS)), 0, 4)
        return pl.Series(np.array(AGREEMENT.categories)[codes], dtype=AGREEMENT)

    plan = np.where(SEGMENTS == 2, "Gold", rng.choice(["Basic", "Plus"], len(SEGMENTS)))
    return pl.DataFrame(
        {
            "Prices are fair": answers(3, 0, 3),
            "I would return": answers(0, 3, 3),
            "plan": plan,
            "tier": np.char.add(plan, " tier"),
        }
    )


def test_names_and_traits_of_answers_say_which_question():
    description = described(survey(), SEGMENTS)
    assert "I would return = Strongly disagree or Disagree" in description.names[0]
    assert "Prices are fair = Strongly disagree or Disagree" in description.names[1]
    assert "plan = Gold" in description.names[2]
    for candidates in description.traits:
        assert all(each.trait.phrase.startswith(each.trait.column + ": ") for each in candidates)


def test_rules_speak_of_answers_and_categories():
    first, second, third = described(survey(), SEGMENTS).rules
    assert (first.text, second.text) == ("I would return ≤ Neutral", "Prices are fair ≤ Neutral")
    assert third.text in ("plan = Gold", "tier = Gold tier")
    assert {(rule.precision, rule.recall) for rule in (first, second, third)} == {(1, 1)}


def test_no_fact_is_told_twice():
    rng = np.random.default_rng(0)
    minutes, calls = (rng.normal(step * SEGMENTS, 1) for step in (6, 3))
    table = pl.DataFrame({"minutes": minutes, "charge": 0.17 * minutes, "calls": calls})
    for candidates in described(table, SEGMENTS).traits[::2]:
        columns = [candidate.trait.column for candidate in candidates]
        assert columns in (["minutes", "calls"], ["charge", "calls"])
    columns = {candidate.trait.column for candidate in described(survey(), SEGMENTS).traits[2]}
    assert len(columns & {"plan", "tier"}) == 1


def test_a_flag_is_not_high_and_a_symbol_keeps_its_case():
    table = pl.DataFrame({"female": (SEGMENTS == 1) * 1, "YCR062W": 5.0 * (SEGMENTS == 2) + 0.5})
    assert described(table, SEGMENTS).names == [
        "female = 0, low YCR062W",
        "female = 1, low YCR062W",
        "female = 0, high YCR062W",
    ]


def test_a_year_has_no_thousands_separator():
    born = np.array([1950, 1972, 1995])[SEGMENTS] + np.arange(len(SEGMENTS)) % 3 - 1
    description = described(pl.DataFrame({"born": born}), SEGMENTS)
    assert description.traits[0][0].trait.detail == "average 1950, against 1965 overall"
    assert re.fullmatch(r"19\d\d < born ≤ 19\d\d", description.rules[1].text)


def test_ordered_columns_become_a_curve_and_a_trait_covers_a_stretch_of_it():
    rng = np.random.default_rng(0)
    load = rng.normal(10, 1, (len(SEGMENTS), 24))
    load[SEGMENTS == 2, 7:10] += 20
    hours = [f"load h{hour % 24:02}" for hour in range(4, 28)]
    description = described(pl.DataFrame(load, hours), SEGMENTS)
    (curve,) = description.table.curves
    assert (curve.title, curve.steps[0], curve.steps[-1]) == ("load", "h04", "h03")
    assert description.names[2] == "high load h11 to h13"
    assert not described(pl.DataFrame(load, [f"Q{n}" for n in range(24)]), SEGMENTS).table.curves
    walks = pl.DataFrame(load.cumsum(axis=1), [f"x{n}" for n in range(24)])
    assert described(walks, SEGMENTS).table.curves


def test_row_weights_count_as_repeated_rows():
    table = customers().drop("name")
    weights = np.random.default_rng(0).integers(1, 5, len(table))
    repeats = np.arange(len(table)).repeat(weights)
    weighted = described(table, SEGMENTS, weights.astype(float))
    repeated = described(table[repeats], SEGMENTS[repeats])

    def by_line(table):
        figures = np.column_stack([table.overall, table.values, table.spreads])
        return dict(zip(table.lines, figures.tolist(), strict=True))

    expected = by_line(repeated.table)
    for line, figures in by_line(weighted.table).items():
        assert figures == pytest.approx(expected[line])


def test_a_sample_stands_for_every_cluster():
    groups = Groups(np.repeat([0, 1, -1], [50_000, 30, 400]), 2)
    rows, sample = groups.sample(1000, 50)
    assert len(rows) < 1100
    assert sample.counts.tolist()[::2] == [50, 30]
    assert sample.totals == pytest.approx(groups.totals)


def test_the_profile_table_gives_every_column_beside_the_overall_figure():
    table = customers()
    result = covey.analyze(table, ["Income (k$)", "spending"], k=3, names=["a", "b", "overall"])
    profile = result.profile_table()
    assert profile.columns == ["column", "category", "statistic", "overall", "a", "b", "overall_2"]
    figures = {row[:2]: row[3:] for row in profile.rows()}
    assert len(figures) == 5
    for line, values in (
        (("spending", None), table["spending"].to_numpy()),
        (("region", "Hill"), (table["region"] == "Hill").to_numpy()),
    ):
        means = [values[result.labels == cluster].mean() for cluster in range(3)]
        assert figures[line] == pytest.approx([values.mean(), *means])
    spend = np.bincount(result.labels, table["spending"]) / table["spending"].sum()
    assert [each.share_of_total for each in result.profiles] == [
        {"spending": pytest.approx(share)} for share in spend
    ]


def test_drivers_are_the_columns_shares_of_the_sum_of_squares_between_clusters():
    rows = np.random.default_rng(0).normal(SEGMENTS[:, None] * [0, 9, 3], 1)
    result = covey.analyze(rows, method="kmeans", k=3, scale="none")
    means = np.array([rows[result.labels == cluster].mean(axis=0) for cluster in range(3)])
    between = np.bincount(result.labels) @ (means - rows.mean(axis=0)) ** 2
    assert list(result.drivers) == ["x2", "x3", "x1"]
    assert list(result.drivers.values()) == pytest.approx((between / between.sum())[[1, 2, 0]])


def test_a_place_is_named_by_its_extent_with_digits_that_suit_it():
    options = {"geo": ["lat", "lon"], "method": "kmeans", "k": 3}
    pacific = covey.analyze(places(), **options).profiles[0]
    assert re.fullmatch(r"16\.\d+–17\.\d+°S, 179\.\d+°E to 179\.\d+°W", pacific.name)
    assert abs(pacific.centre["lon"]) > 179.9
    assert pacific.spread["lon"] == pytest.approx(0.2, abs=0.05)

    town = {"lat": 42.02 + 0.01 * SEGMENTS, "lon": -93.65 + np.arange(180) % 3 * 0.001}
    assert covey.analyze(town, **options).profiles[1].name == "42.0300°N, 93.6480–93.6500°W"


@pytest.mark.parametrize(
    ("shares", "texts"),
    [
        ([0.334, 0.333, 0.333], ["34%", "33%", "33%"]),
        ([0.454, 0.343, 0.203], ["46%", "34%", "20%"]),
        ([1 / 3] * 3, ["33.3%"] * 3),
        ([0.99996, 0.00004], ["100.0%", "<0.1%"]),
        ([1.2, -0.2], ["120%", "-20%"]),
    ],
)
def test_shares_add_up(shares, texts):
    assert format_shares(shares) == texts


def test_figures_have_no_exponent_at_everyday_sizes():
    assert format_values([100.03, 100.08], "number", spread=20) == ["100", "100"]
    assert format_values([22_460.2, 3.2, np.nan], "number") == ["22,460", "3", "–"]
    assert format_values([0.00123, -0.000001], "number") == ["0.00123", "0.00000"]


def test_sizes_and_shares_respect_row_weights():
    weights = np.where(SEGMENTS == 2, 10, 1)
    result = covey.analyze(
        customers().with_columns(w=weights), k=3, method="kmeans", row_weight="w"
    )
    assert [(each.size, each.rows) for each in result.profiles] == [(300, 30), (90, 90), (60, 60)]
    assert result.profiles[0].share == pytest.approx(300 / 450)
    assert result.summary()["sizes"] == [300, 90, 60]


def test_the_profile_table_is_in_pandas_for_pandas_input():
    table = customers().to_pandas()
    assert isinstance(covey.analyze(table, method="kmeans", k=3).profile_table(), type(table))
