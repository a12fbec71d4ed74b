import json

import numpy as np
import polars as pl
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.advice import size_advice
from covey.prepare.saved import from_saved, to_saved


@pytest.fixture(scope="module")
def menu():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "dish": [f"dish {number}" for number in range(60)],
            "price": rng.normal(6000, 1000, 60).round(),
            "sales": rng.normal(60_000, 15_000, 60).round(),
            "course": ["soup", "main", "sweet"] * 20,
            "spicy": ["yes", "no"] * 30,
            "added": [f"2024-{1 + number % 12:02}-15" for number in range(60)],
        }
    )


def test_missing_values_are_filled_and_counted_and_empty_rows_set_aside():
    data = {"a": [1.5, None, None, 2.5, 9.5], "b": [1.5, 2.5, None, -999, 4.5]}
    prepared = prepare_table(load_table(data), scale="minmax")
    assert prepared.preparation.to_original(prepared.values)[1:3].tolist() == [[2.5, 2.5]] * 2
    assert prepared.spread([0, 1, 0, 1], -2).tolist() == [0, 1, -2, 0, 1]
    assert prepared.measurements()["b"].to_list() == [1.5, 2.5, None, 4.5]
    assert [str(decision).split(", because")[0] for decision in prepared.decisions] == [
        "Row 3: set aside",
        "b: -999 read as a missing value",
        "'a', 'b': 2 missing values filled with the column's typical value",
        "All measurements: scaled to run from 0 to 1",
    ]


@pytest.mark.parametrize("scale", ["auto", "minmax", "none"])
def test_a_date_or_a_change_of_category_counts_as_one_measurement(menu, scale):
    values = prepare_table(
        load_table(menu), columns=["price", "added", "course"], scale=scale
    ).values
    price, date = values[:, :2].var(axis=0, ddof=1)
    assert date == pytest.approx(price)
    assert np.sum((values[0, 2:] - values[1, 2:]) ** 2) == pytest.approx(2 * price)


def test_a_rare_answer_makes_no_outlier(menu):
    rare = menu.with_columns(new=pl.int_range(60) == 7)
    values = prepare_table(load_table(rare), columns=["price", "new"]).values
    assert values[6:9, 1] == pytest.approx([0, np.sqrt(2), 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["prize"]}, "no column 'prize'.*Did you mean 'price'"),
        ({"exclude": ["zzz"]}, "Its columns are 'dish', 'price'"),
        ({"columns": []}, "--columns is empty"),
        ({"columns": ["price"], "exclude": ["PRICE"]}, "both used and in --exclude"),
        ({"exclude": ["price", "sales", "course", "spicy"]}, "no numeric column"),
        ({"geo": ["price"]}, "two columns"),
        ({"geo": ["price", "sales"]}, "'price' holds .* between -90 and 90"),
        ({"geo": ["dish", "course"]}, "No row"),
        ({"geo": ["price", "sales"], "scale": "robust"}, "--scale robust"),
        ({"geo": ["price", "sales"], "columns": ["course"]}, "place alone"),
    ],
)
def test_bad_options(menu, options, message):
    with pytest.raises(CoveyError, match=message):
        _ = prepare_table(load_table(menu), **options).values


def test_geo():
    table = load_table({"Lat": [80, 0, None, 0.5], "lng": [1, 359.5, 3, -179.9], "size": [4] * 4})
    assert "--geo Lat,lng" in prepare_table(table).suggestions[0]
    prepared = prepare_table(table, geo=("lat", "lng"))
    np.testing.assert_allclose(np.degrees(prepared.values), [[80, 1], [0, 359.5], [0.5, -179.9]])
    assert list(prepared.set_aside) == ["no coordinates"]
    assert prepared.suggestions == prepared.warnings == []


def test_unscaled_the_dominant_column_is_named(menu):
    assert "'sales' dominates" in prepare_table(load_table(menu), scale="none").warnings[0]
    assert prepare_table(load_table(menu)).warnings == []
    assert (
        prepare_table(load_table({"a": [1.5, 2, 4], "b": [3, 1.5, 4]}), scale="none").warnings == []
    )


def test_clusters_that_only_sort_by_size_are_pointed_out():
    rng = np.random.default_rng(0)
    size, mix = rng.integers(2, size=(2, 200))
    rows = np.where(mix[:, None], [3, 3, 1, 1], [1, 1, 3, 3]) * rng.uniform(1, 2, (200, 4))
    prepared = prepare_table(load_table(rows * 10 ** size[:, None]))
    assert "--scale shares" in size_advice(prepared, size)
    assert size_advice(prepared, mix) is None
    assert size_advice(prepared, np.full(200, -1)) is None


@pytest.fixture(scope="module")
def fitted(menu):
    return prepare_table(load_table(menu), columns=["price", "sales", "course", "added"])


def test_replay_is_by_name_row_by_row_and_survives_json(menu, fitted):
    data, arrays = to_saved(fitted.preparation)
    saved = from_saved(json.loads(json.dumps(data)), arrays)
    assert saved.features == fitted.preparation.features
    for rows in (slice(0, 60), slice(7, 8)):
        batch = menu[rows, ::-1].rename({"price": " Price"})
        assert np.array_equal(saved.replay(load_table(batch)).values, fitted.values[rows])


@pytest.mark.parametrize(
    ("fitted_cell", "new_cell", "value", "warns"),
    [
        ("1h {}m", "2h", 120, False),
        ("1h {}m", "45m", 45, False),
        ("1h {}m", "30s", 0.5, False),
        ("{} min", "1h 30m", 90, False),
        ("{} hours", "1h 30m", 1.5, False),
        ("5'{}", "6 ft", 72, False),
        ("{} kg", "7", 7, False),
        ("{} kg", "7 lbs", 7, True),
    ],
)
def test_new_rows_are_read_in_the_fitted_unit(fitted_cell, new_cell, value, warns):
    table = load_table({"length": [fitted_cell.format(n * 7 % 12) for n in range(30)]})
    replayed = prepare_table(table).preparation.replay(load_table({"length": [new_cell]}))
    assert (replayed.originals.item(), bool(replayed.warnings)) == (value, warns)


def test_replay_reports_what_is_new(menu, fitted):
    batch = menu.head(1).with_columns(course=pl.lit("drink"), sales=pl.lit("many"), price=1e6)
    replayed = fitted.preparation.replay(load_table(batch))
    assert "'many' in row 1" in replayed.warnings[0] and "'drink'" in replayed.warnings[1]
    assert (
        replayed.values[0, 0]
        == 4
        < fitted.preparation.transform(replayed.originals, clip=False)[0, 0]
    )
    with pytest.raises(CoveyError, match="no column 'sales'"):
        fitted.preparation.replay(load_table(menu.drop("sales")))


@pytest.mark.parametrize(
    ("fitted_rows", "expected"),
    [("1.500;0,5\n900;2,25", [1234, 2.5]), ("1,500;0.5\n900;2.25", [1.234, 2500])],
)
def test_an_ambiguous_batch_follows_the_fitted_file(load, fitted_rows, expected):
    preparation = prepare_table(load(f"a;b\n{fitted_rows}"), scale="none").preparation
    replayed = preparation.replay(load("a;b\n1.234;2,500"))
    assert (replayed.values.tolist(), replayed.warnings) == ([expected], [])


def test_a_column_of_whole_numbers_takes_the_fitted_files_convention(load):
    preparation = prepare_table(load("a;b\n800;0,5\n900;2,25"), scale="none").preparation
    assert preparation.replay(load("a;b\n1.234;2")).values.tolist() == [[1234, 2]]


def test_centres_in_original_units(menu):
    prepared = prepare_table(load_table(menu))
    centres = menu["price", "sales"].head(2)
    for given in (centres[:, ::-1], centres.to_numpy()):
        matrix = prepared.preparation.transform_centres(load_table(given))
        assert np.array_equal(matrix, prepared.values[:2])
    with pytest.raises(CoveyError, match=r"Centre 2 .* has no 'sales'"):
        prepared.preparation.transform_centres(load_table({"price": [1, 2], "sales": [3, None]}))


@pytest.mark.parametrize("value", [None, [], {}, float("nan"), 10**400, True])
def test_a_damaged_preparation_is_refused(fitted, value):
    places = [["scale"], ["features"], ["features", 0], ["features", 0, "column"], ["extra"]]
    places += [["features", 0, "scaling", name] for name in ("fill", "centre", "spread")]
    for *parents, key in places:
        data, arrays = to_saved(fitted.preparation)
        part = data
        for parent in parents:
            part = part[parent]
        part[key] = value
        with pytest.raises(CoveyError, match="damaged"):
            from_saved(data, arrays)
