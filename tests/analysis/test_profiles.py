import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.analysis.profiles.moments import moments
from covey.analysis.profiles.names import plain_columns
from covey.analysis.profiles.thresholds import roundest_between, threshold_rules
from tests.segments import SEGMENTS, customers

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
        "low income",
        "high income, low spending",
        "Coast: high income, high spending",
    ]


@pytest.mark.parametrize(("center", "middle"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_centres_are_in_original_units_and_skip_gaps(center, middle):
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
    profiles = covey.analyze(table, describe=["age", "height"], k=3).profiles
    unused = [{trait.phrase for trait in each.traits if not trait.used} for each in profiles]
    assert {"low age", "early joined"} <= unused[0]
    assert {"high age", "mostly member = true"} <= unused[1]
    assert {"all Coast", "late joined"} <= unused[2]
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


def test_columns_read_as_running_text_unless_two_would_read_alike():
    columns = [
        "Annual Income (k$)",
        "CASH_ADVANCE",
        "MntWines",
        "Petal.Width",
        "mass_kg",
        "人均GDP",
    ]
    plain = ["annual income", "cash advance", "mnt wines", "petal width", "mass", "人均GDP"]
    assert list(plain_columns(columns).values()) == plain
    assert list(plain_columns(["YearsAtCompany", "3P", "Q4"]).values()) == [
        "years at company",
        "3P",
        "Q4",
    ]
    assert plain_columns(["Quote", "Bevölkerung"])["Quote"] == "Quote"
    alike = ["Fat (g)", "Fat (%)"]
    assert list(plain_columns(alike).values()) == alike


@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_rule_has_the_accuracy_that_it_claims(rows):
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=rows) * 1e4, "b": rng.normal(size=rows) * 1e-9}
    labels = np.digitize(columns["a"] / 1e4 + columns["b"] / 3e-9, [-1.5, 0, 0.8]) - 1
    columns["b"][::17] = np.nan
    table = pl.DataFrame(columns, nan_to_null=True).to_dict()
    for cluster, rule in enumerate(threshold_rules(table, labels, 3, seed=0)):
        passing, inside = passes(rule.text, columns), labels == cluster
        assert rule.precision == pytest.approx(inside[passing].mean())
        assert rule.recall == pytest.approx(passing[inside].mean())
        assert min(rule.precision, rule.recall) > 0.6


def test_a_box_is_found_exactly_and_a_random_cluster_gets_no_rule():
    rng = np.random.default_rng(0)
    x, y, z = rng.integers(100, size=(3, 4000)).astype(float)
    labels = np.where((x > 30) & (x <= 60) & (y > 70), 0, np.where(rng.random(4000) < 0.1, 1, -1))
    box, scattered = threshold_rules(
        pl.DataFrame({"x": x, "y": y, "z": z}).to_dict(), labels, 2, seed=0
    )
    assert set(box.text.split(" and ")) == {"30 < x ≤ 60", "y > 70"}
    assert (box.precision, box.recall, scattered) == (1, 1, None)


@given(st.lists(st.floats(-1e151, 1e151), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_cut_off_parts_its_two_neighbours(pair):
    assert pair[0] <= roundest_between(*pair) < pair[1]


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e149, 0), (1e-170, 0), (1, 1.7e15)])
def test_moments_at_any_magnitude(unit, offset):
    values, labels = np.array([0, 2, np.nan, 10, 14, 50]), np.array([0, 0, 0, 1, 1, -1])
    measured = moments(values * unit + offset, labels, 2)
    assert (measured.means - offset) / unit == pytest.approx([1, 12])
    assert measured.spreads / unit == pytest.approx([2**0.5, 8**0.5])
    assert measured.table_spread / unit == pytest.approx(np.nanstd(values, ddof=1))


def test_moments_pool_their_runs_of_rows():
    rng = np.random.default_rng(0)
    labels = np.sort(rng.integers(-1, 3, 300_000))
    values = rng.normal(5 * labels, 2)
    values[:70_000] = values[::7] = np.nan
    measured = moments(pl.Series(values, nan_to_null=True), labels, 3)
    assert measured.means == pytest.approx([np.nanmean(values[labels == c]) for c in range(3)])
    assert measured.spreads == pytest.approx(
        [np.nanstd(values[labels == c], ddof=1) for c in range(3)]
    )
    assert measured.table_spread == pytest.approx(np.nanstd(values, ddof=1))


def test_a_long_column_is_abridged_between_words():
    name = "Beschäftigte am Wohnort am 30.06.2020 nach Branche - Land- und Forstwirtschaft"
    assert plain_columns([name])[name] == "Beschäftigte … - Land- und Forstwirtschaft"
